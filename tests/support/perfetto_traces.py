"""Reads a trace with Perfetto's own protos, by the rules of its importer."""

from collections import defaultdict
from typing import NamedTuple

from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from support.command import run_offperf


class Slice(NamedTuple):
    track: str
    """Its name and those of its parents, outermost first, joined by slashes."""
    name: str
    start: int
    end: int
    depth: int
    stack: tuple
    """Innermost first."""
    arguments: dict
    arrows: tuple


class Sample(NamedTuple):
    event: str
    time: int
    tid: int
    period: int
    stack: tuple


class Trace:
    def __init__(self, directory, *options):
        run_offperf("export", *options, "-o", directory / "out.pftrace")
        raw = (directory / "out.pftrace").read_bytes()
        message = protos.Trace.FromString(raw)
        message.DiscardUnknownFields()
        assert message.ByteSize() == len(raw)
        self.tracks, self.samples, self.slices = {0: ""}, [], []
        marks, defined, counters = [], {}, defaultdict(int)
        for packet in message.packet:
            sequence = packet.trusted_packet_sequence_id
            assert sequence
            if packet.sequence_flags & packet.SEQ_INCREMENTAL_STATE_CLEARED:
                defined[sequence] = _Definitions(packet)
            if packet.HasField("track_descriptor"):
                self._add_track(packet.track_descriptor)
            elif packet.HasField("track_event"):
                assert packet.track_event.track_uuid in self.tracks
                marks.append((packet.timestamp, packet.track_event, defined[sequence]))
            elif packet.HasField("perf_sample"):
                sample, known = packet.perf_sample, defined[sequence]
                period = sample.timebase_count - counters[sequence, sample.cpu]
                counters[sequence, sample.cpu] += period
                stack = known.stacks[sample.callstack_iid]
                self.samples.append(Sample(known.event, packet.timestamp, sample.tid, period, stack))
        self._pair(sorted(marks, key=lambda mark: mark[0]))

    def on(self, track):
        """In the order in which they began."""
        return [own for own in self.slices if own.track == track]

    def _add_track(self, track):
        assert track.uuid not in self.tracks
        name = track.name or track.process.process_name or f"{track.thread.thread_name} {track.thread.tid}"
        self.tracks[track.uuid] = f"{self.tracks[track.parent_uuid]}/{name}".removeprefix("/")

    def _pair(self, marks):
        unclosed, arrows = defaultdict(list), set()
        for time, mark, known in marks:
            arrows.update(mark.flow_ids)
            assert arrows.issuperset(mark.terminating_flow_ids)
            own = unclosed[mark.track_uuid]
            arguments = {each.name: getattr(each, each.WhichOneof("value")) for each in mark.debug_annotations}
            if mark.type != mark.TYPE_SLICE_END:
                name, stack = known.names[mark.name_iid], known.stacks[mark.callstack_iid]
                flows = (*mark.flow_ids, *mark.terminating_flow_ids)
                self.slices.append(Slice(self.tracks[mark.track_uuid], name, time, time, len(own), stack, {}, flows))
                own.append(len(self.slices) - 1)
            self.slices[own[-1]].arguments.update(arguments)
            if mark.type != mark.TYPE_SLICE_BEGIN:
                closed = own.pop()
                self.slices[closed] = self.slices[closed]._replace(end=time)
        assert not any(unclosed.values())


class _Definitions:
    def __init__(self, packet):
        data = packet.interned_data
        paths, build_ids, functions = (
            {each.iid: each.str for each in table}
            for table in (data.mapping_paths, data.build_ids, data.function_names)
        )
        mappings = {each.iid: (paths[each.path_string_ids[0]], build_ids[each.build_id]) for each in data.mappings}
        frames = {each.iid: functions[each.function_name_id].decode() for each in data.frames}
        assert all(frame.mapping_id in mappings for frame in data.frames)
        self.stacks = {0: ()} | {each.iid: tuple(frames[i] for i in each.frame_ids)[::-1] for each in data.callstacks}
        self.names = {each.iid: each.name for each in data.event_names}
        self.event = packet.trace_packet_defaults.perf_sample_defaults.timebase.name
