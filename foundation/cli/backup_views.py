"""How backups, syncs and the nightly job read at a terminal."""

from foundation.cli.screen import say, table
from foundation.workspace.clock import local_time
from foundation.workspace.plain import Json


def copies(data: Json) -> None:
    table(
        [[one["target"], one.get("snapshot") or one.get("file", ""), one["status"]] for one in data.get("copies", [])],
        indent=2,
    )
    if left_out := data.get("left_out"):
        say(f"Left out, as they hold secrets: {', '.join(left_out[:10])}")


def snapshots(data: list[Json]) -> None:
    rows = [
        [
            one["id"],
            local_time(one["at"]),
            f"{one['copies'][0]['bytes'] / 1e6:,.1f} MB",
            ", ".join(copy["target"] for copy in one["copies"]),
        ]
        for one in data
    ]
    if rows:
        table([["Snapshot", "Time", "Size", "Targets"], *rows], headed=True)


def states(data: Json) -> None:
    table([[one["name"], one["status"]] for one in data.get("repositories") or data.get("parts", [])], indent=2)


def targets(data: list[Json]) -> None:
    rows = [
        [
            one["name"],
            one["place"],
            ", ".join(mark for mark in ("trusted", "off_site") if one[mark]).replace("_", "-"),
            f"{one['keep_last']} latest, {one['keep_months']} months",
            (local_time(one["at"]) if "at" in one else "never") + "; the last try failed" * ("error" in one),
        ]
        for one in data
    ]
    if rows:
        table([["Target", "Place", "Marked", "Keeps", "Last good"], *rows], headed=True)
