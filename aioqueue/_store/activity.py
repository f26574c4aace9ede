"""The figures behind the charts."""

from dataclasses import dataclass

from aioqueue._store.connection.database import Database


@dataclass
class Totals:
    """What a process has done since it last said so."""

    started: int = 0
    finished: int = 0
    errored: int = 0
    seconds_waited: float = 0


async def record(database: Database, process_id: int, totals: Totals) -> None:
    await database.fetch("record_activity", process_id, *vars(totals).values())
