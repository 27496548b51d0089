"""The store is a database of users, key hashes and usage, on SQLite or PostgreSQL.

Each write first increments a counter in the one row of `streamapi_state`, and marks its rows with
the new number. That row's lock puts writers in order, so a reader who asks for the rows past the
last number that it saw misses none.
"""

import contextlib
import importlib
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sql
from sqlalchemy import BigInteger, Column, Table, Text

from streamapi import extras
from streamapi.accounts.ledger import COUNTS, Totals, UsageRow, UsageUpdate
from streamapi.errors import ConfigError, StreamError

_TIMEOUT_SECONDS = 5
_SCHEMA_LOCK = 0x73747265616D  # any number will do, if all replicas use it

_tables = sql.MetaData()
_state = Table(
    "streamapi_state",
    _tables,
    *(Column(name, BigInteger, nullable=False) for name in ("version", "users", "usage")),
)
_users = Table(
    "streamapi_users",
    _tables,
    Column("name", Text, primary_key=True),
    Column("settings", Text),  # JSON; null once deleted, so that readers learn of that
    Column("revision", BigInteger, nullable=False, index=True),
)
_keys = Table(
    "streamapi_keys",
    _tables,
    Column("sha256", Text, primary_key=True),
    Column("name", Text, nullable=False, index=True),
    Column("created", Text, nullable=False),
)
_usage = Table(
    "streamapi_usage",
    _tables,
    *(Column(name, Text, primary_key=True) for name in ("name", "day", "dataset")),
    *(Column(name, BigInteger, nullable=False) for name in COUNTS),
    sql.Index("ix_streamapi_usage_day", "day"),
)
_months = Table(
    "streamapi_months",
    _tables,
    *(Column(name, Text, primary_key=True) for name in ("month", "name")),
    Column("bytes", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False, index=True),
)
_writers = Table(
    "streamapi_writers",
    _tables,
    Column("writer", Text, primary_key=True),
    Column("batch", BigInteger, nullable=False),  # the last update that it has saved
)


def _create_tables(connection: sql.Connection) -> None:
    _tables.create_all(connection)
    connection.execute(_state.insert().values(version=0, users=0, usage=0))


# The schema's version is the number of these that have run. A new one goes at the end, and the
# first must then go on making the tables as they are today.
MIGRATIONS: list[Callable[[sql.Connection], None]] = [_create_tables]


class Key(NamedTuple):
    sha256: str
    created: str


class StoredUser(NamedTuple):
    name: str
    settings: str
    keys: list[Key]


class Store:
    """A method raises StreamError `unavailable` if the database fails."""

    def __init__(self, address: str, folder: Path) -> None:
        try:
            self._engine = _make_engine(address, folder)
            self._migrate()
        except StoreError as error:
            raise ConfigError(f"server.store: {error.cause}") from None
        except (sql.exc.ArgumentError, ValueError):
            raise ConfigError("server.store: not a valid URL") from None
        self._insert = importlib.import_module(f"sqlalchemy.dialects.{self._engine.name}").insert

    def disconnect(self) -> None:
        """Connections must not cross a fork. The next call makes new ones."""
        self._engine.dispose()

    def users_revision(self) -> int:
        with self._transaction() as connection:
            return int(connection.execute(sql.select(_state.c.users)).scalar_one())

    def users_since(self, revision: int) -> Iterator[tuple[str, str | None, str | None]]:
        """Yields a changed user's name and settings with each key's hash, or once with none."""
        query = (
            sql.select(_users.c.name, _users.c.settings, _keys.c.sha256)
            .outerjoin(_keys, _keys.c.name == _users.c.name)
            .where(_users.c.revision > revision)
        )
        with self._transaction() as connection:
            for rows in connection.execute(query).partitions(1000):
                yield from rows

    def users(self, name: str | None = None) -> list[StoredUser]:
        query = (
            sql.select(_users.c.name, _users.c.settings, _keys.c.sha256, _keys.c.created)
            .outerjoin(_keys, _keys.c.name == _users.c.name)
            .where(_users.c.settings.is_not(None), _is_named(_users, name))
            .order_by(_keys.c.created, _keys.c.sha256)
        )
        found: dict[str, StoredUser] = {}
        with self._transaction() as connection:
            for each, settings, sha256, created in connection.execute(query):
                user = found.setdefault(each, StoredUser(each, settings, []))
                user.keys.extend([Key(sha256, created)] if sha256 else [])
        return sorted(found.values())

    def user(self, name: str) -> StoredUser:
        for found in self.users(name):
            return found
        raise _no_such_user(name)

    def put_user(self, name: str, settings: str, key_hashes: Sequence[str] | None) -> None:
        """With no `key_hashes`, the user keeps its keys."""
        with self._transaction() as connection:
            row = {"settings": settings, "revision": _increment(connection, "users")}
            insert = self._insert(_users).values(name=name, **row)
            connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=row))
            if key_hashes is not None:
                dropped = _keys.c.name == name, _keys.c.sha256.not_in(key_hashes)
                connection.execute(_keys.delete().where(*dropped))
                for sha256 in key_hashes:
                    _add_key(connection, name, sha256)

    def delete_user(self, name: str) -> None:
        with self._changing(name, settings=None) as connection:
            connection.execute(_keys.delete().where(_keys.c.name == name))

    def add_key(self, name: str, sha256: str) -> None:
        with self._changing(name) as connection:
            _add_key(connection, name, sha256)

    def delete_key(self, name: str, sha256: str) -> None:
        with self._changing(name) as connection:
            connection.execute(_keys.delete().where(_keys.c.name == name, _keys.c.sha256 == sha256))

    def save(self, update: UsageUpdate | None, month: str, since: int) -> Totals:
        with self._transaction() as connection:
            if update:
                self._add_once(connection, update)
            revision = connection.execute(sql.select(_state.c.usage)).scalar_one()
            # A lower number is that of a backup which has been restored.
            changed = _months.c.revision > (since if since <= revision else 0)
            query = sql.select(_months.c.name, _months.c.bytes)
            rows = connection.execute(query.where(changed, _months.c.month == month))
            return Totals(revision, {row.name: row.bytes for row in rows})

    def usage(self, month: str, user: str | None) -> list[UsageRow]:
        columns = _usage.c
        query = sql.select(columns.name, columns.dataset, columns.day, *columns[COUNTS]).where(
            columns.day.between(f"{month}-01", f"{month}-31"), _is_named(_usage, user)
        )
        with self._transaction() as connection:
            return sorted(UsageRow(*row) for row in connection.execute(query))

    def _add_once(self, connection: sql.Connection, update: UsageUpdate) -> None:
        """A writer that lost its connection cannot know whether its update was saved."""
        revision = _increment(connection, "usage")
        last = connection.scalar(sql.select(_writers.c.batch).filter_by(writer=update.writer))
        if last == update.number:
            return
        self._add(connection, _writers, [{"writer": update.writer, "batch": update.number}], ())
        # PostgreSQL's text cannot hold a NUL, which TOML allows in a user's name.
        rows = [row._asdict() | {"name": row.user.replace("\0", "\ufffd")} for row in update.rows]
        self._add(connection, _usage, rows, COUNTS)
        months = [row | {"month": row["day"][:7], "revision": revision} for row in rows]
        self._add(connection, _months, months, ("bytes",))

    def _add(
        self,
        connection: sql.Connection,
        table: Table,
        rows: Sequence[Mapping[str, Any]],
        summed: Sequence[str],
    ) -> None:
        """Where a row is there already, adds to the `summed` columns and replaces the others."""
        insert = self._insert(table)
        changes = {
            name: column + insert.excluded[name] if name in summed else insert.excluded[name]
            for name, column in table.c.items()
            if not column.primary_key
        }
        upsert = insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes)
        connection.execute(upsert, [{c.name: row[c.name] for c in table.c} for row in rows])

    @contextlib.contextmanager
    def _changing(self, name: str, **changes: None) -> Iterator[sql.Connection]:
        with self._transaction() as connection:
            update = _users.update().where(_users.c.name == name, _users.c.settings.is_not(None))
            update = update.values(revision=_increment(connection, "users"), **changes)
            if not connection.execute(update).rowcount:
                raise _no_such_user(name)
            yield connection

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sql.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except sql.exc.SQLAlchemyError as error:
            raise StoreError(str(getattr(error, "orig", error)).partition("\n")[0]) from error

    def _migrate(self) -> None:
        with self._transaction() as connection:
            # Replicas may start at the same moment.
            if self._engine.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
            version = 0
            if sql.inspect(connection).has_table(_state.name):
                version = connection.execute(sql.select(_state.c.version)).scalar_one()
            if version > len(MIGRATIONS):
                raise ConfigError(f"server.store: a later release made its schema, {version}")
            for number, migrate in enumerate(MIGRATIONS[version:], version + 1):
                migrate(connection)
                connection.execute(_state.update().values(version=number))


class StoreError(StreamError):
    """Its `cause` may name hosts and paths, and so is only for the log."""

    def __init__(self, cause: str) -> None:
        super().__init__("unavailable", "the store of users and usage cannot be reached")
        self.cause = cause


def _is_named(table: Table, name: str | None) -> sql.ColumnElement[bool]:
    return sql.true() if name is None else table.c.name == name


def _no_such_user(name: str) -> StreamError:
    return StreamError("not_found", f"there is no stored user {name[:80]!r}")


def _increment(connection: sql.Connection, counter: str) -> int:
    column = _state.c[counter]
    connection.execute(_state.update().values({column: column + 1}))
    return int(connection.execute(sql.select(column)).scalar_one())


def _add_key(connection: sql.Connection, name: str, sha256: str) -> None:
    owner = connection.scalar(sql.select(_keys.c.name).filter_by(sha256=sha256))
    if owner is None:
        created = datetime.now(UTC).isoformat(timespec="milliseconds")
        connection.execute(_keys.insert().values(sha256=sha256, name=name, created=created))
    elif owner != name:
        raise StreamError("bad_request", f"key_sha256: the user {owner!r} has the same key")


def _make_engine(address: str, folder: Path) -> sql.Engine:
    if "://" not in address:
        url = sql.URL.create("sqlite", database=str(folder / address))
        engine = sql.create_engine(url, connect_args={"timeout": _TIMEOUT_SECONDS})
        sql.event.listen(engine, "connect", _make_durable)
        return engine
    extras.require("psycopg", "store")
    url, limit = sql.make_url(address), str(1000 * _TIMEOUT_SECONDS)
    if "@" in f"{url.host}{url.database}":  # A failure to connect would quote the password's end.
        raise ConfigError("server.store: write an @ in the password as %40")
    # A database that has gone silent must fail a call, and a silent replica must lose its locks.
    options = f"-c lock_timeout={limit} -c idle_in_transaction_session_timeout={limit}"
    defaults = {"connect_timeout": str(_TIMEOUT_SECONDS), "tcp_user_timeout": limit}
    defaults |= {"keepalives_idle": str(_TIMEOUT_SECONDS), "options": options}
    url = url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})
    return sql.create_engine(url, pool_pre_ping=True, pool_timeout=_TIMEOUT_SECONDS)


def _make_durable(connection: sqlite3.Connection, _: object) -> None:
    """With a write-ahead log, readers do not wait for writers."""
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
