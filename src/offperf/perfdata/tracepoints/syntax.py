"""Parses a `print fmt`: the arguments of a printf call, in C, after the preprocessor."""

import re
from typing import NamedTuple

from offperf.model.strings import decode_name, encode_name
from offperf.perfdata.tracepoints.c_types import int_type

MAX_NESTING = 100
MAX_LENGTH = 100_000

_TOKEN = re.compile(
    r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|\w+|->|<<|>>|[<>=!]=|&&|\|\||\S""", re.DOTALL | re.ASCII
)
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|[0-7]{1,2}|x[0-9a-fA-F]{1,2}|.)", re.DOTALL)
_ESCAPED_LETTERS = {b"n": b"\n", b"t": b"\t", b"r": b"\r"}
_LOOSEST_FIRST = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {operator: level for level, group in enumerate(_LOOSEST_FIRST) for operator in group.split()}
_END = ""


class Unsupported(Exception):
    """A format that only the kernel can evaluate, or that is damaged."""


class Node(NamedTuple):
    """`kind` is number, string, name, field, call, list, cast, sizeof, index, unary, binary or choice."""

    kind: str
    text: str = ""
    operands: tuple["Node", ...] = ()


def parse_arguments(source: str) -> tuple[Node, ...]:
    if len(source) > MAX_LENGTH:
        raise Unsupported(f"it is longer than {MAX_LENGTH} characters")
    return _Parser(_TOKEN.findall(source)).sequence(_END)


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    if code[0] in b"01234567":
        return bytes([int(code, 8)])
    return bytes([int(code[1:], 16)]) if len(code) > 1 else _ESCAPED_LETTERS.get(code, code)


def _unquote(token: str) -> bytes:
    if len(token) < 2 or token[-1] != token[0]:
        raise Unsupported("it has a string that does not end")
    return _ESCAPE.sub(_unescape, encode_name(token[1:-1]))


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self._tokens = tokens
        self._position = 0
        self._depth = 0
        self._variables: dict[str, Node] = {}

    def sequence(self, closer: str) -> tuple[Node, ...]:
        items = []
        while not self._accept(closer):
            items.append(self._expression())
            if self._peek() != closer:
                self._expect(",")
        return tuple(items)

    def _peek(self, ahead: int = 0) -> str:
        position = self._position + ahead
        return self._tokens[position] if position < len(self._tokens) else _END

    def _next(self) -> str:
        self._position += 1
        return self._peek(-1)

    def _accept(self, token: str) -> bool:
        found = self._peek() == token
        self._position += found
        return found

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise Unsupported(f"'{self._peek()}' stands where '{token}' should")

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise Unsupported(f"it nests more than {MAX_NESTING} deep")

    def _expression(self) -> Node:
        node = self._binary()
        if self._accept("?"):
            self._descend()
            if_true = node if self._peek() == ":" else self._expression()
            self._expect(":")
            node = Node("choice", operands=(node, if_true, self._expression()))
            self._depth -= 1
        return node

    def _binary(self) -> Node:
        operands, operators = [self._unary()], list[str]()
        while True:
            level = _PRECEDENCE.get(self._peek(), -1)
            while operators and _PRECEDENCE[operators[-1]] >= level:
                operands[-2:] = [Node("binary", operators.pop(), tuple(operands[-2:]))]
            if level < 0:
                return operands[0]
            operators.append(self._next())
            operands.append(self._unary())

    def _unary(self) -> Node:
        self._descend()
        if self._peek() in ("-", "+", "~", "!", "&", "*"):
            node = Node("unary", self._next(), (self._unary(),))
        elif self._accept("sizeof"):
            type_name = self._bracketed_type()
            node = Node("sizeof", type_name) if type_name else Node("sizeof", operands=(self._unary(),))
        elif type_name := self._bracketed_type():
            node = Node("cast", type_name, (self._unary(),))
        else:
            node = self._primary()
            while self._peek() in ("[", "->"):
                node = self._postfix(node)
        self._depth -= 1
        return node

    def _word_count(self, ahead: int) -> int:
        """The length of a run of tokens that could make up a type."""
        count = 0
        while self._peek(ahead + count).isidentifier() or (count and self._peek(ahead + count) == "*"):
            count += 1
        return count

    def _bracketed_type(self) -> str | None:
        count = self._word_count(1) if self._peek() == "(" else 0
        if not count or self._peek(count + 1) != ")":
            return None
        words = self._tokens[self._position + 1 : self._position + 1 + count]
        name, following = " ".join(words), self._peek(count + 2)
        if "*" in words:
            is_type = words[-1] in ("*", "const")
        else:
            # Typedefs are not declared here, so a lone word is a type if an operand follows it.
            operand_follows = following in ("(", "~", "!") or following[:1].isalnum() or following[:1] == "_"
            is_type = count > 1 or operand_follows or name.endswith("_t") or int_type(name, 8) is not None
        if not is_type:
            return None
        self._position += count + 2
        return name

    def _postfix(self, node: Node) -> Node:
        if self._accept("["):
            index = self._expression()
            self._expect("]")
            return Node("index", operands=(node, index))
        if node.kind != "name" or node.text != "REC":
            raise Unsupported("it follows a kernel pointer")
        self._expect("->")
        name = self._next()
        # `ent` is the struct of the common fields.
        return Node("field", f"common_{self._next()}" if name == "ent" and self._accept(".") else name)

    def _primary(self) -> Node:
        token = self._next()
        if token == "(":
            node = self._statements() if self._accept("{") else self._expression()
            self._expect(")")
            return node
        if token == "{":
            return Node("list", operands=self.sequence("}"))
        if token.startswith('"'):
            pieces = [_unquote(token)]
            while self._peek().startswith('"'):
                pieces.append(_unquote(self._next()))
            return Node("string", decode_name(b"".join(pieces)))
        if token.startswith("'") and len(character := _unquote(token)) == 1:
            return Node("number", str(character[0]))
        if token[:1].isdigit():
            return Node("number", token)
        if not token.isidentifier():
            raise Unsupported(f"'{token}' stands where a value should")
        if self._accept("("):
            return Node("call", token, self.sequence(")"))
        return self._variables.get(token, Node("name", token))

    def _statements(self) -> Node:
        """What min() and max() expand to: some variables with their values, and a result."""
        while (count := self._word_count(0)) > 1 and self._peek(count) == "=":
            *type_words, name = [self._next() for _ in range(count)]
            self._expect("=")
            self._variables[name] = Node("cast", " ".join(type_words), (self._expression(),))
            self._expect(";")
        result = self._expression()
        self._expect(";")
        self._expect("}")
        return result
