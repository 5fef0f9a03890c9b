"""Reads the input as each of: an APK, a jitdump, a perfconfig, and simpleperf's and hiperf's symbols and records."""

from contextlib import suppress

from offperf.cli.perfconfig_file import variables
from offperf.model.errors import SymbolFileError
from offperf.objfile.jitdump import Jitdump
from offperf.perfdata.container import Container
from offperf.perfdata.embedded_symbols import EmbeddedSymbols
from offperf.perfdata.features import Features, MobileFeature
from offperf.perfdata.simpleperf import leading_features
from offperf.resolve.files.search import Place
from offperf.resolve.files.trees import OneFile
from offperf.resolve.files.zips import ZipTree


def read(data: bytes) -> None:
    for part in (_read_archive, _read_jitdump, _read_recorders_own):
        with suppress(SymbolFileError):
            part(memoryview(data))
    list(variables(memoryview(data)))


def _read_archive(data: memoryview) -> None:
    archive = ZipTree(Place(OneFile(data, "input"), "/"))
    for member in [*archive.files(), "/classes.dex"]:
        archive.read(member)


def _read_jitdump(data: memoryview) -> None:
    dump = Jitdump(data, "input")
    dump.lines_at(dump.symbols.start)
    dump.cfi_table()


def _read_recorders_own(data: memoryview) -> object:
    features = Features(dict.fromkeys(MobileFeature, bytes(data)), False)
    leading = leading_features(Container(False, False, [], {}, (0, len(data))), data, "input")
    return EmbeddedSymbols(features), features.simpleperf_event_names, leading
