"""The request language: Figure 3 of the VAXBro paper, as a parser."""

from __future__ import annotations

from typing import Any, cast

from lark import Lark, ParseTree, Token, UnexpectedInput, UnexpectedToken

GRAMMAR = r"""
request: (for_clause | _let_clause) _let_clause* update* result?

for_clause: "FOR"i each ("," each)*
each: VARIABLE "IN"i path
_let_clause: "LET"i let ("," let)*
let: VARIABLE ":=" (_operand | arithmetic | aggregate)
arithmetic: _operand OPERATOR _operand
aggregate: FUNCTION "(" _operand ("," _operand)* ")"
_operand: path | NUMBER

update: "UPDATE"i VARIABLE "{" (_change (","? _change)*)? "}"
_change: insert | rename | delete
insert: "INSERT"i (path | leaf)
leaf: OPEN (TEXT | path | "{" path "}") CLOSE -> element
rename: "RENAME"i path "TO"i (NAME | STRING)
delete: "DELETE"i path

result: "RETURN"i element
element: OPEN (element | "{" path "}")+ CLOSE

path: (VARIABLE | _DOCUMENT STRING ")") (STEP | predicate)*
predicate: "[" (XPATH | STRING | inner_path | inner_predicate)+ "]"
// The same again, so that the lexer knows whether a word is XPath's or the request's.
inner_path: (VARIABLE | _DOCUMENT STRING ")") (STEP | inner_predicate)* -> path
inner_predicate: "[" (XPATH | STRING | inner_path | inner_predicate)+ "]" -> predicate

NAME: /[^\W\d][\w.-]*/
VARIABLE: "$" NAME
_DOCUMENT.2: /document\s*\(/
STEP.2: /\/\/?\s*/ (/text\(\)|\*|\.\.?(?!\d)/ | NAME /(?![\w.-]|\s*\((?!:))/)
XPATH: NAME | /\d+\.?\d*|\.\d+|\.\.|\/\/|::|[<>!]=|[-+*\/=<>|(),.@]/
NUMBER: /-?(\d+\.?\d*|\.\d+)/
STRING: /"[^"]*"|'[^']*'/
OPERATOR: /[-+*\/]/
FUNCTION: /avg|sum|min|max/
OPEN: "<" NAME ">"
CLOSE: "</" NAME ">"
TEXT: /(?!\$[^\W\d]|\(:)[^<{\s][^<]*/

%ignore /\s+/
%ignore /\(:.*?:\)/s
"""

PARSER = Lark(GRAMMAR, start="request", parser="lalr", propagate_positions=True)

DESCRIPTIONS = {
    "$END": "the end",
    "_DOCUMENT": 'document("…")',
    "CLOSE": "a closing tag",
    "FUNCTION": "avg, sum, min, max",
    "NAME": "a name",
    "NUMBER": "a number",
    "OPEN": "an opening tag",
    "OPERATOR": "an operator",
    "STEP": "a /step",
    "STRING": "a quoted string",
    "TEXT": "text",
    "VARIABLE": "a $variable",
    "XPATH": "more XPath",
}


class BadRequest(Exception):
    """What is wrong with a request, and on which line."""

    def __init__(self, where: Token | ParseTree | int, problem: str) -> None:
        if isinstance(where, (int, Token)):
            line = where if isinstance(where, int) else where.line
        else:
            line = where.meta.line
        super().__init__(f"line {line}: {problem}")


def describe(terminal: str) -> str:
    return DESCRIPTIONS.get(terminal) or f"`{PARSER.get_terminal(terminal).pattern.value}`"


def parse(text: str) -> ParseTree:
    parser: Any = PARSER.parse_interactive(text)  # Lark leaves this class untyped.
    try:
        return cast(ParseTree, parser.resume_parse())
    except UnexpectedInput as error:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        found = "the end" if ended else f"`{text[error.pos_in_stream :].split()[0]}`"
        expected = ", ".join(sorted(map(describe, parser.accepts())))
        raise BadRequest(error.line, f"found {found}, but expected one of: {expected}") from None
