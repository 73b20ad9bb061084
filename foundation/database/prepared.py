"""Queries that are turned into SQL once. Django takes several times longer to write one than to run it.

For the queries that every task or poll makes. Everywhere else, a plain queryset reads better.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, wraps
from typing import Any, Generic, NoReturn, ParamSpec, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.models import Expression, Field, Model, QuerySet, Value
from django.db.models.functions import Now
from django.db.models.sql import UpdateQuery

P = ParamSpec("P")
T = TypeVar("T")
Sql = tuple[str, tuple[object, ...]]
STATEMENTS_KEPT = 1000
ROWS_A_BATCH = 500


def prepared(build: Callable[P, QuerySet[Any, T]]) -> Callable[P, "PreparedQuery[T]"]:
    """`build` is called once, so it must read no row, setting or clock. `Now()` gives the time.

    Positional arguments are texts, numbers or times that it may only compare with columns: it gets
    stand-ins for them, and None equals nothing. Keyword arguments reach it as they are, and each set makes
    another statement. `prefetch_related` has no effect.
    """

    @wraps(build)
    def rows(*arguments: P.args, **fixed: P.kwargs) -> PreparedQuery[T]:
        return PreparedQuery(_Shape(build, len(arguments), tuple(fixed.items())), arguments)

    return rows


class PreparedQuery(Generic[T]):
    """Like a queryset that can no longer be narrowed. Each method asks the database."""

    def __init__(self, shape: "_Shape", arguments: tuple[object, ...]) -> None:
        self._shape, self._arguments = shape, tuple(map(_as_stored, arguments))

    def __iter__(self) -> Iterator[T]:
        return iter(self._read(_whole))

    def batches(self) -> Iterator[list[T]]:
        """Make the rows into objects some at a time, where there may be too many to hold at once."""
        if compiled := _select(self._shape, _whole):
            with connections[DEFAULT_DB_ALIAS].chunked_cursor() as cursor:
                cursor.execute(*_filled(compiled.sql, self._arguments))
                while found := cursor.fetchmany(ROWS_A_BATCH):
                    yield self._converted(compiled, found)

    def first(self) -> T | None:
        """Return the first row, in the query's own order if it has one."""
        return next(iter(self._read(_first)), None)

    def get(self) -> T:
        if not (found := self._read(_first)):
            raise self._shape.queryset().model.DoesNotExist
        return found[0]

    def exists(self) -> bool:
        compiled = _select(self._shape, _any)
        return compiled is not None and bool(self._fetch(compiled))

    def update(self, **changes: object) -> int:
        """Update the rows. An expression becomes part of the statement. Give a related row by its id."""
        plain = {name: value for name, value in changes.items() if not hasattr(value, "resolve_expression")}
        computed = tuple((name, value) for name, value in changes.items() if name not in plain)
        sql, fields = _update(self._shape, tuple(plain), computed)
        connection = connections[DEFAULT_DB_ALIAS]
        values = [field.get_db_prep_save(plain[name], connection) for name, field in fields.items()]
        with transaction.mark_for_rollback_on_error(), connection.cursor() as cursor:
            cursor.execute(*_filled(sql, (*self._arguments, *values)))
            return int(cursor.rowcount)

    def _read(self, narrow: Callable[[Any], Any]) -> list[T]:
        compiled = _select(self._shape, narrow)
        if compiled is None or not (found := self._fetch(compiled)):
            return []
        return self._converted(compiled, found)

    def _converted(self, compiled: "_Select", found: list[tuple[object, ...]]) -> list[T]:
        # Django turns them into objects as ever. It is given copies, since threads share the originals.
        queryset, compiler = _shallow(compiled.queryset), _shallow(compiled.compiler)
        compiler.connection = connections[DEFAULT_DB_ALIAS]
        rows = [row[: compiler.col_count] for row in found]
        compiler.execute_sql = lambda *arguments, **options: [rows]
        queryset._query = _shallow(queryset.query)
        queryset._query.get_compiler = lambda *arguments, **options: compiler
        return list(queryset._iterable_class(queryset))

    def _fetch(self, compiled: "_Select") -> list[tuple[object, ...]]:
        with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
            cursor.execute(*_filled(compiled.sql, self._arguments))
            return list(cursor.fetchall())


def totals(rows: QuerySet[Any], *aggregates: Expression) -> QuerySet[Any, tuple[Any, ...]]:
    """Aggregate rows in a query of one row, which unlike `aggregate` can be prepared."""
    named = {f"total_{place}": aggregate for place, aggregate in enumerate(aggregates)}
    row: QuerySet[Any, tuple[Any, ...]]
    row = rows.order_by().values(one_group=Value(1)).annotate(**named).values_list(*named)
    return row


def is_any_due(model: type[Model], time_field: str) -> bool:
    return _due(model=model, time_field=time_field).exists()


@prepared
def _due(*, model: type[Model], time_field: str) -> QuerySet[Any]:
    return model._base_manager.filter(**{f"{time_field}__lte": Now()})


class _Argument(Expression):
    def __init__(self, position: int, output_field: "Field[Any, Any] | None" = None) -> None:
        super().__init__(output_field)
        self.position = position

    def as_sql(self, compiler: object, connection: object) -> tuple[str, Any]:
        return "%s", [self]


@dataclass(frozen=True)
class _Shape:
    build: Callable[..., QuerySet[Any, Any]]
    arguments: int
    fixed: tuple[tuple[str, Hashable], ...]

    def queryset(self) -> Any:
        with connections[DEFAULT_DB_ALIAS].execute_wrapper(self._refuse):
            return self.build(*map(_Argument, range(self.arguments)), **dict(self.fixed))

    def _refuse(self, *execution: object) -> NoReturn:
        raise TypeError(
            f"{self.build.__name__} reads rows while it builds its query, so it cannot be prepared."
        )


@dataclass(frozen=True)
class _Select:
    queryset: Any
    compiler: Any
    sql: Sql


@lru_cache(STATEMENTS_KEPT)
def _select(shape: _Shape, narrow: Callable[[Any], Any]) -> _Select | None:
    """Compile a query. None if no row can match."""
    queryset = narrow(shape.queryset())
    compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
    try:
        sql = compiler.as_sql()
    except EmptyResultSet:
        return None
    converters = compiler.get_converters([column[0] for column in compiler.select[: compiler.col_count]])
    compiler.get_converters = lambda columns: converters
    return _Select(queryset, compiler, sql)


@lru_cache(STATEMENTS_KEPT)
def _update(
    shape: _Shape, plain: tuple[str, ...], computed: tuple[tuple[str, Hashable], ...]
) -> tuple[Sql, dict[str, "Field[Any, Any]"]]:
    queryset = shape.queryset()
    fields = {name: _field(queryset.model, name) for name in plain}
    stand_ins = {name: _Argument(place, fields[name]) for place, name in enumerate(plain, shape.arguments)}
    query = queryset.query.chain(UpdateQuery)
    query.add_update_values(stand_ins | dict(computed))
    return query.get_compiler(DEFAULT_DB_ALIAS).as_sql(), fields


def _whole(queryset: Any) -> Any:
    return queryset


def _first(queryset: Any) -> Any:
    return queryset[:1]


def _any(queryset: Any) -> Any:
    return (queryset if queryset.query.is_sliced else queryset.order_by()).values_list("pk")[:1]


def _as_stored(value: object) -> object:
    if isinstance(value, datetime):
        return connections[DEFAULT_DB_ALIAS].ops.adapt_datetimefield_value(value)
    return value


def _filled(sql: Sql, arguments: tuple[object, ...]) -> tuple[str, list[Any]]:
    return sql[0], [arguments[each.position] if type(each) is _Argument else each for each in sql[1]]


def _field(model: type[Model], name: str) -> "Field[Any, Any]":
    field = model._meta.get_field(name)
    assert isinstance(field, Field)
    return field


def _shallow(original: Any) -> Any:
    """Copy an object's attributes. `copy` would run a queryset."""
    twin = object.__new__(type(original))
    vars(twin).update(vars(original))
    return twin
