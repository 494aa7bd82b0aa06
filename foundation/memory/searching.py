"""`memory search`, `memory stats` and `memory index`."""

import time

from foundation.loop.outcome import Outcome
from foundation.loop.session import Session
from foundation.memory import usage
from foundation.memory.desk import consult
from foundation.memory.index import Index
from foundation.memory.library import Library
from foundation.memory.meaning import embed, load_encoder
from foundation.memory.model import Unavailable, is_wanted, require_extra
from foundation.memory.recall import Hit, Search, recall
from foundation.memory.shelf import ARCHIVE, CURATED, LINKS, QUARANTINE, day_of, thread_of
from foundation.memory.showing import described
from foundation.workspace.errors import Invalid
from foundation.workspace.plain import Json
from foundation.workspace.text import counted

MOST_HITS = 1000


def hits_for(search: Search, namespace: str | None, library: Library) -> list[Hit]:
    if not search.query.strip() or not 1 <= search.limit <= MOST_HITS:
        raise Invalid(f"A search needs some words, and a limit from 1 to {MOST_HITS:,}.", hint="Give both.")
    reach, started = library.reach, time.perf_counter()
    hits = recall(search._replace(query=search.query[:4000]), reach.shelves(namespace), library)
    usage.note(reach.shelf(reach.home), reach, "hit" if hits else "miss", time.perf_counter() - started)
    return hits


def search(wanted: Search, namespace: str | None, session: Session) -> Outcome:
    def look(library: Library) -> Outcome:
        if hits := hits_for(wanted, namespace, library):
            return Outcome("ok", data=[described(*hit.stored[:3]) | {"score": round(hit.score, 4)} for hit in hits])
        reach = library.reach
        searched = dict.fromkeys(shelf.namespace for shelf in reach.shelves(namespace))
        has_more = not reach.agent and not searched.keys() >= set(reach.namespaces)
        return Outcome(
            "ok",
            f"Nothing was found in {', '.join(searched) or 'any namespace that you may read'}.",
            data=[],
            next="Add `--namespace '*'` to search every namespace." if has_more else None,
        )

    return consult(session, look)


def stats(namespace: str | None, session: Session) -> Outcome:
    def look(library: Library) -> list[Json]:
        reach, rows = library.reach, []
        indexes = library.fresh(shelves := reach.shelves(namespace))
        for name in dict.fromkeys(shelf.namespace for shelf in shelves):
            own = [index for index in indexes if index.shelf.namespace == name]
            rows.append({"namespace": name} | _sizes(own, library) | usage.summary(reach.shelf(name), reach))
        return rows

    return Outcome("ok", data=consult(session, look))


def _sizes(indexes: list[Index], library: Library) -> Json:
    layers: dict[str, int] = {}
    size, visible = 0, "1" if library.reach.sees_private else "privacy != 'private'"
    for index in indexes:
        query = f"SELECT file, count(*), total(length(CAST(text AS BLOB))) FROM entries WHERE {visible} GROUP BY file"
        for file, count, text_size in index.db.execute(query):
            layer = _layer(file) if index.shelf.is_ours else index.shelf.role
            layers[layer], size = layers.get(layer, 0) + count, size + int(text_size)
    index_size = sum(file.stat().st_size for index in indexes for file in (index.file, index.vectors) if file.exists())
    return {"entries": sum(layers.values()), "layers": layers, "bytes": size, "index_bytes": index_size}


def _layer(file: str) -> str:
    named = {CURATED: "curated", QUARANTINE: "quarantine", LINKS: "links"}
    return named.get(file) or (
        "threads" if thread_of(file) else "archive" if file.startswith(ARCHIVE) else "log" if day_of(file) else "other"
    )


def build_indexes(namespace: str | None, session: Session) -> Outcome:
    def build(library: Library) -> Outcome:
        indexes = library.fresh(library.reach.shelves(namespace) if namespace else library.reach.nameable())
        count, vectors = sum(index.one("SELECT count(*) FROM entries") for index in indexes), 0
        try:
            if is_wanted():
                require_extra()
                encoder = load_encoder(library, insist=True)
                vectors = sum(embed(index, encoder, library) for index in indexes)
        except Unavailable as why:
            session.door.notice(f"No vectors were made, as {why}.")
        return Outcome(
            "ok",
            f"Entries indexed: {count:,}, with {counted(vectors, 'new vector')}.",
            data={"entries": count, "vectors": vectors},
        )

    return consult(session, build)
