// Fitting long names into little room without losing the method, and searching in names.

const SCRIPT_NAME =
  /^((?:JS|LazyCompile|Function|Eval|Script|InterpretedFunction):[~^+*']*)(.*?)( \S*:\d+(?::\d+)?| \S*\/\S*)?$/;
const PYTHON_NAME = /^(py::)([^:]+)(:.*)$/;
const QUALIFIERS = /(?: (?:const|volatile|noexcept|&&?)(?!\w))+/g;
const LONG_NAME = 60;
const LAST_WORD = /(?:^|(?<=[\s.:/#*&]))(~?[A-Za-z_$][\w$@]*)(?![\w$@])/g;
const NAMELESS = /^(?:func\d+|cold|part|isra|constprop|llvm|lto_priv|abi0|h[\da-f]{16}|_FUN)$/;

/** What comes before a name's method, the method, and what follows it. */
function nameParts(name) {
  const known = SCRIPT_NAME.exec(name) ?? PYTHON_NAME.exec(name);
  if (known && known[2]) return [known[1], known[2], known[3] ?? ""];
  // An anonymous function is known by its place.
  const place = Math.max(name.lastIndexOf("/"), name.lastIndexOf(" ")) + 1;
  if (known) return [name.slice(0, place), name.slice(place), ""];
  const offset = name.search(/\+0x[\da-f]+$/);
  if (offset >= 0) return [name.slice(0, offset), name.slice(offset), ""];
  const words = [...outsideBrackets(name).replace(QUALIFIERS, blank).matchAll(LAST_WORD)].filter(
    ([word]) => !NAMELESS.test(word),
  );
  const operator = words.find(([word]) => word === "operator");
  const method = operator ?? words.at(-1);
  if (!method) return ["", name, ""];
  const end = method.index + (operator ? /^operator ?(?:\(\)|[^(]*)/.exec(name.slice(method.index)) : method)[0].length;
  return [name.slice(0, method.index), name.slice(method.index, end), name.slice(end)];
}

const blank = (text) => "\0".repeat(text.length);

/** The name with a filler in place of all that is in brackets. */
function outsideBrackets(name) {
  let depth = 0;
  return name.replace(/(?<=operator ?)[<>=-]+|->|[^]/g, (piece) => {
    if (piece.length === 1 && "<([{".includes(piece)) depth++;
    else if (piece.length === 1 && ">)]}".includes(piece) && depth) return (depth--, "\0");
    return depth ? blank(piece) : piece;
  });
}

/** At most `room` letters. Arguments go first, then directories and the outer scopes. */
function fittedName(name, shortName, room) {
  if (name.length <= room) return name;
  if (shortName.length <= room) return shortName;
  const [before, method, whole] = nameParts(shortName);
  if (method.length > room) return `${method.slice(0, room - 1)}…`;
  const after = whole.replace(/(?<=^[ :]).*\//, "");
  const spare = room - method.length - after.length;
  if (spare < 0) return method + (room > method.length ? `${after.slice(0, room - method.length - 1)}…` : "");
  if (before.length <= spare) return before + method + after;
  const scopes = spare > 1 ? /(?<=[ .:/])[^ .:/].*/.exec(before.slice(-spare))?.[0] : null;
  return (scopes ? `…${scopes}` : "") + method + after;
}

/** A script goes by its file's name, and a long name has a mark in place of each list of arguments. */
function readableName(name) {
  if (SCRIPT_NAME.test(name) || PYTHON_NAME.test(name)) return name.replace(/(?<=[ :])(?:file:\/\/)?\/\S*\//, "");
  if (name.length <= LONG_NAME) return name;
  let kept = "";
  let copied = 0;
  for (const { 0: group, index } of outsideBrackets(name).matchAll(/(?<=\w)\0{16,}/g)) {
    const ends = name[index] + name[index + group.length - 1];
    kept += name.slice(copied, index) + (ends === "<)" ? "<…>(…)" : `${ends[0]}…${ends[1]}`);
    copied = index + group.length;
  }
  return kept + name.slice(copied);
}

/** The style sheet cuts the name at both ends before it cuts the method. Its title is the whole name. */
function nameElement(name) {
  const [before, method, after] = nameParts(readableName(name));
  const parts = [
    element("span.scope", element("bdi", before)),
    element("span.method", method),
    element("span.rest", after),
  ];
  return Object.assign(element("span.name", ...parts.filter((part) => part.textContent)), { title: name });
}

const escapedPattern = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** A test for names, in either case. It throws if `isPattern` and the query is no regular expression. */
function nameMatcher(query, isPattern) {
  const pattern = new RegExp(isPattern ? query : escapedPattern(query), "i");
  return (name) => pattern.test(name);
}
