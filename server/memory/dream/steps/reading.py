"""Plan, extract claims, and find patterns across sessions."""

import re
from collections.abc import Iterator
from typing import Annotated, get_args

from pydantic import Field

from dokoro.models.pages import Kind
from dokoro.server.memory.dream import evidence, sizes, words
from dokoro.server.memory.dream.config import CHARACTERS_PER_TOKEN
from dokoro.server.memory.dream.folder import GUIDE
from dokoro.server.memory.dream.job import INBOX, Claim
from dokoro.server.memory.dream.steps.step import Answer, Desk, Line, Msgs, Name, Step, section
from dokoro.server.memory.text import one_line, plural

KINDS = ", ".join(get_args(Kind))

_FROM_A_SESSION = (
    "List what a later session should know: what the user corrected or prefers, decisions and their reasons,"
    " facts that were hard to find, what failed and why. Leave out passing progress and what the code plainly"
    " shows. Trust the user and tool results over the assistant. An empty list is fine. quote is 8 to 600"
    " characters copied from one cited message, and is checked; without it the claim stays unverified."
)
_FROM_THE_INBOX = (
    "Agents saved these notes on purpose, and they leave the inbox with this dream. Make claims of all that"
    " is still of use. They need no quote."
)


class Plan(Answer):
    focus: Annotated[str, Field(max_length=400)] = ""
    skip: list[str] = []


def plan(desk: Desk) -> Step[Plan] | None:
    job = desk.job
    if job.answered:
        return None

    def accept(answer: Plan) -> Iterator[str]:
        job.focus = sizes.clip(one_line(answer.focus, 400), 450)
        for label in answer.skip:
            if label in job.sessions():
                job.excerpts[label].skipped = True
            else:
                yield f"skip: {label!r} is not one of {', '.join(job.sessions()) or 'the sessions'}"

    guide = re.sub(r"<!--.*?(?:-->|\Z)", "", desk.db.files.text(GUIDE) or "", flags=re.DOTALL).strip()
    wishes = sizes.clip(guide, 3500, f"\n[… cut; the rest is in {GUIDE} in the store]")
    tokens = sum(one.characters for one in job.excerpts.values()) // CHARACTERS_PER_TOKEN
    listed = (
        f"{label}: {one.harness} {one.session}, messages {one.span}: {one.title}"
        for label, one in job.excerpts.items()
    )
    return Step(
        "plan",
        "A dream turns past sessions into short pages that later sessions rely on. You will extract claims,"
        " verify pages, look for patterns, outline, write pages, fix gaps, and write the thread page and the"
        " index; a step with no work is left out. Nothing changes before dream_commit. Go on without"
        " asking.\n"
        f"This one reads about {tokens} tokens in {plural(len(job.chunks), 'step')}."
        + "".join(f" {remark}" for remark in job.remarks)
        + "\nNow plan. focus (up to 400 characters) says what to look for, and is repeated as you read."
        " skip is usually empty: a session in it counts as dreamed without being read."
        + (guide and f"\n\nThe user's notes on what matters, from dream.md:\n{wishes}"),
        section("To read", listed)
        + section("Due for a re-check", job.due)
        + f"Memory has {plural(len(desk.topics()), 'page')} so far.",
        {"focus": "...", "skip": []},
        Plan,
        accept,
    )


class Extracted(Answer):
    text: Line
    kind: Kind = "fact"
    msgs: Msgs
    quote: str = ""


class Claims(Answer):
    claims: Annotated[list[Extracted], Field(max_length=30)]


def extract(desk: Desk) -> Step[Claims] | None:
    job, step = desk.job, desk.job.next_id("extract")
    chunks = [chunk for chunk in job.chunks if not job.excerpts[chunk.label].skipped]
    if (number := int(step.rpartition("-")[2])) > len(chunks):
        return None
    label, start, stop = chunks[number - 1]
    excerpt = job.excerpts[label]

    def accept(answer: Claims) -> Iterator[str]:
        for place, one in enumerate(answer.claims):
            try:
                source = evidence.cite(excerpt, one.msgs, one.quote)
            except ValueError as error:
                yield f"claims.{place}: {error}"
                continue
            # A note is somebody's word, and shows nothing by being quoted.
            quote = "" if label == INBOX else " ".join(one.quote.split())
            job.add_claim(
                Claim(
                    text=one.text,
                    kind=one.kind,
                    label=label,
                    sources=[source],
                    quote=quote,
                    proven=bool(quote),
                )
            )

    return Step(
        step,
        f"Read part {number} of {len(chunks)}, from {label}."
        f" {_FROM_THE_INBOX if label == INBOX else _FROM_A_SESSION}\n"
        f"text stands alone, in up to 400 characters. kind is one of {KINDS}. msgs is the [number] of a"
        ' message, or a range like "12-14".' + (job.focus and f"\nYour focus: {job.focus}"),
        "\n".join(map(str, excerpt.messages[start:stop])),
        {"claims": [{"text": "...", "kind": "fact", "msgs": "12", "quote": "..."}]},
        Claims,
        accept,
    )


class Pattern(Answer):
    text: Line
    kind: Kind = "rule"
    claims: Annotated[list[str], Field(min_length=1)]
    threads: list[Name] = []


class Patterns(Answer):
    patterns: Annotated[list[Pattern], Field(max_length=10)]


def patterns(desk: Desk) -> Step[Patterns] | None:
    job = desk.job
    own = {excerpt.thread_name for excerpt in job.sessions().values()}
    earlier = {name: page for name, page in desk.pages.items() if page.is_thread and name not in own}
    if "patterns" in job.answered or not job.claims or len(own) + len(earlier) < 2:
        return None

    def accept(answer: Patterns) -> Iterator[str]:
        for place, one in enumerate(answer.patterns):
            if unknown := sorted({*one.claims} - {*job.claims} | {*one.threads} - {*earlier}):
                yield f"patterns.{place}: there is no {', '.join(unknown)}"
                continue
            sources = [source for name in one.claims for source in job.claims[name].sources]
            sources += (source for name in one.threads for source in earlier[name].sources[-1:])
            if len({*(job.claims[name].label for name in one.claims), *one.threads}) < 2:
                yield f"patterns.{place}: a pattern needs claims or threads of two different sessions"
            proven = not one.threads and all(job.claims[name].proven for name in one.claims)
            job.add_claim(Claim(text=one.text, kind=one.kind, sources=sources, proven=proven))

    # When there are too many claims to show, those that are about what others are about go first.
    texts = {name: claim.text for name, claim in job.claims.items()}
    everything = " ".join(texts.values())
    related = words.Matcher({name: page.body for name, page in earlier.items()}).best(everything)
    threads = (f"{name}: {sizes.clip(one_line(earlier[name].body, 800), 800)}" for name in related or earlier)
    claims = (desk.claim_line(name, quoted=False) for name in words.recurring(texts))
    return Step(
        "patterns",
        "Look for what recurs across sessions and no single claim says: the same mistake, the same"
        " correction, a steady preference. Each pattern cites claims or earlier threads of two sessions at"
        f" least, and becomes a claim itself. kind is one of {KINDS}. An empty list is usual.",
        section("Claims", sizes.take(claims, 4000)) + section("Earlier threads", sizes.take(threads, 2600)),
        {"patterns": [{"text": "...", "kind": "trap", "claims": ["c1"], "threads": []}]},
        Patterns,
        accept,
    )
