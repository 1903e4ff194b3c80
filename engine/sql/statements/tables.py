"""Views, and tables in the connection's memory: CREATE, INSERT, DROP and SHOW TABLES."""

from dataclasses import dataclass, replace

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from engine.catalog.tables import View
from engine.errors import BindError, ParseError, UnsupportedError
from engine.plan.expr import Column, Expr, Literal
from engine.plan.logical import Screen, Values
from engine.sql.bind_from import bind_values, bind_view, renamed, table_name
from engine.sql.bind_query import text_rows
from engine.sql.literals import bind_type
from engine.sql.parse import parse, unexpected
from engine.sql.scope import Relation
from engine.sql.set_operations import conformed
from engine.sql.statement import Source, Statement, screen_of, statement
from engine.sql.statements.query import Query
from engine.sql.syntax import consume, name_of, span_of, unsupported


@dataclass(frozen=True)
class CreateView(Statement):
    view: View


@dataclass(frozen=True)
class CreateTable(Statement):
    name: str
    rows: Screen


@dataclass(frozen=True)
class Insert(Statement):
    name: str
    rows: Screen


@dataclass(frozen=True)
class Drop(Statement):
    """Also what a statement with IF EXISTS or IF NOT EXISTS becomes when it has nothing to do."""

    names: tuple[str, ...]


@statement("CREATE")
def bind_create(source: Source) -> Statement:
    replaces = source.after("OR", "REPLACE")
    source = replaces or source
    source = source.after("TEMP") or source.after("TEMPORARY") or source
    kind, source = _kind(source, "CREATE")
    if_missing = source.after("IF", "NOT", "EXISTS")
    source = if_missing or source
    kinds = [token.token_type for token in source.tokens]
    end = kinds.index(TokenType.ALIAS) if TokenType.ALIAS in kinds else len(kinds)
    name, columns = _name_and_columns(source.part(0, end))
    if name in source.catalog:
        if if_missing:
            return Drop(())
        if not replaces:
            raise BindError(f'"{name}" exists already', hint=f"write CREATE OR REPLACE {kind}")
        _check_kind(source, name, kind)
    if kind == "TABLE" and end == len(kinds):
        return CreateTable(name, _empty_table(columns))
    query = source.part(end + 1)
    if not query.tokens or any(isinstance(each, exp.ColumnDef) for each in columns):
        raise ParseError(f"syntax error in CREATE {kind}", hint="write a name, AS and a query")
    names = tuple(map(name_of, columns))
    if kind == "TABLE":
        return CreateTable(name, screen_of(renamed(query.relation(), name, names)))
    # Bound first as part of the statement, so that a fault is shown in its place.
    replace(query, parameters=()).relation()
    bind_view(view := View(name, query.text, names), query.scope(exp.Null()))
    return CreateView(view)


@statement("INSERT INTO")
def bind_insert(source: Source) -> Statement:
    kinds = [token.token_type for token in source.tokens]
    opens = (TokenType.VALUES, TokenType.SELECT, TokenType.FROM, TokenType.WITH)
    start = next((place for place, kind in enumerate(kinds) if kind in opens), len(kinds))
    while start and kinds[start - 1] is TokenType.L_PAREN:
        start -= 1
    head = source.part(0, start)
    by_name = [token.text.upper() for token in head.tokens[-2:]] == ["BY", "NAME"]
    name, columns = _name_and_columns(head.part(0, -2) if by_name else head)
    _check_kind(source, name, "TABLE")
    outputs = [Column(f.name, f.type) for f in source.catalog.table(name).fields if not f.hidden]
    query = source.part(start)
    tree = parse(query.tokens, query.sql)
    targets = {column.name.lower(): column for column in outputs}
    given = [name_of(each).lower() for each in columns] or list(targets)
    if isinstance(tree, exp.Values) and not (by_name or tree.args.get("limit")):
        wanted_types = [targets[each].type for each in given if each in targets]
        relation = bind_values(tree, query.scope(tree), wanted_types)
    else:
        relation = query.relation()
    given = [each.name.lower() for each in relation.visible] if by_name else given
    if len(set(given)) != len(relation.columns) or not targets.keys() >= set(given):
        wanted = ", ".join(column.name for column in outputs)
        raise BindError(f'these rows do not fit "{name}", which has the columns {wanted}')
    found: dict[str, Expr] = dict(zip(given, relation.columns, strict=True))
    values = [found.get(key, Literal(None, column.type)) for key, column in targets.items()]
    rel = conformed(relation.rel, values, outputs)
    return Insert(name, screen_of(Relation.of(rel, rel.columns)))


@statement("DROP")
def bind_drop(source: Source) -> Statement:
    kind, source = _kind(source, "DROP")
    if_present = source.after("IF", "EXISTS")
    name, columns = _name_and_columns(if_present or source)
    if columns:
        raise ParseError(f"syntax error in DROP {kind}")
    if name not in source.catalog:
        if if_present:
            return Drop(())
        raise BindError(f'{kind.lower()} "{name}" does not exist')
    _check_kind(source, name, kind)
    return Drop((name,))


@statement("SHOW TABLES")
def bind_show_tables(source: Source) -> Statement:
    if source.tokens:
        raise unexpected(source.tokens[0])
    names = {*source.catalog.names, *(view.name for view in source.catalog.views.values())}
    return Query(screen_of(text_rows(("name",), [(name,) for name in sorted(names)])))


def _kind(source: Source, verb: str) -> tuple[str, Source]:
    if not source.tokens:
        raise ParseError(f"syntax error: {verb} what?")
    kind = source.tokens[0].text.upper()
    if kind not in ("TABLE", "VIEW"):
        raise UnsupportedError(f"{verb} {kind} is not supported")
    return kind, source.part(1)


def _check_kind(source: Source, name: str, kind: str) -> None:
    found = "VIEW" if name.lower() in source.catalog.views else "TABLE"
    if found != kind:
        raise BindError(f'"{name}" is a {found.lower()}, not a {kind.lower()}')


def _name_and_columns(source: Source) -> tuple[str, list[exp.Expr]]:
    if not source.tokens:
        raise ParseError("syntax error: a name is missing")
    first = source.tokens[0]
    place = first.line, first.col, first.start, first.end
    opening = [Token(TokenType.CREATE, "CREATE", *place), Token(TokenType.TABLE, "TABLE", *place)]
    tree = parse([*opening, *source.tokens], source.sql)
    if not isinstance(tree, exp.Create):
        raise unexpected(source.tokens[-1])
    consume(tree, "this", "kind")
    table = tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
    return table_name(table), list(tree.this.expressions)


def _empty_table(definitions: list[exp.Expr]) -> Screen:
    columns: dict[str, Column] = {}
    for each in definitions:
        if not isinstance(each, exp.ColumnDef | exp.Identifier) or each.args.get("constraints"):
            raise unsupported("a constraint or default", each)
        if not each.args.get("kind") or name_of(each).lower() in columns:
            raise BindError("each column needs a name of its own and a type", span=span_of(each))
        columns[name_of(each).lower()] = Column(name_of(each), bind_type(each.args["kind"]))
    if not columns:
        raise ParseError("syntax error in CREATE TABLE", hint="write columns, or AS and a query")
    outputs = tuple(columns.values())
    return screen_of(Relation.of(Values(outputs, ()), outputs))
