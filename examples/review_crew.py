"""A crew reviews each document in a folder: a batch, a quota, a stop rule, figures, and a test made from one chat.

    python examples/review_crew.py [FOLDER]

Interrupt it and run it again, and it goes on from reviews.db. Without a folder, it writes a few leases to review.
Set MODEL, such as MODEL=gpt-4o-mini, for a real model in place of the stand-in.
"""

import os
import sys
from pathlib import Path

from pydantic import BaseModel

from groupchat import (
    Budget,
    ConversableAgent,
    LLMConfig,
    Model,
    ModelReply,
    RoundRobinPattern,
    TokenUse,
    chat_stats,
    run_many,
    with_files,
)

STORE = "reviews.db"


class Verdict(BaseModel):
    approved: bool
    remark: str


class StandIn(Model):
    """Leaves the deposit out of its first summary, and asks for it as the critic."""

    name = "stand-in"

    async def complete(self, request, on_text=None):
        was_told = any("deposit is missing" in str(message["content"]) for message in request.messages)
        if request.agent == "writer":
            text = "A lease of a flat, with the rent due monthly." + " It asks for a deposit." * was_told
        else:
            text = Verdict(
                approved=was_told, remark="Good." if was_told else "The deposit is missing."
            ).model_dump_json()
        return ModelReply(text, use=TokenUse(self.name, len(request.messages_json) // 4, len(text) // 4, cost=0.0))


# The limits hold for all the chats together.
model = {"model": os.environ.get("MODEL") or StandIn(), "rpm": 500, "tpm": 200_000}
writer = ConversableAgent("writer", "Summarize the document. Mend what the critic finds.", llm_config=model)
critic = ConversableAgent(
    "critic", "Approve the summary only if it misses no duty.", llm_config=LLMConfig(model, response_format=Verdict)
)
pattern = RoundRobinPattern(writer, [writer, critic], stop_when=lambda run: (v := run.output_of(critic)) and v.approved)


def write_samples() -> Path:
    folder = Path("leases")
    folder.mkdir(exist_ok=True)
    for number in range(1, 6):
        (folder / f"flat-{number}.txt").write_text(
            f"The rent of flat {number} is due monthly. A deposit is paid first."
        )
    return folder


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else write_samples()
    paths = sorted(path for path in folder.iterdir() if path.is_file())
    # A function as the opening reads its file when that chat starts, so one that cannot be read fails only its own.
    openings = {path.name: lambda path=path: with_files("Summarize this.", path) for path in paths}
    for result in run_many(
        pattern, openings, store=STORE, max_rounds=9, budget=Budget(tokens=2_000_000), owner="legal"
    ):
        verdict = result.output_of(critic)
        outcome = "approved" if verdict and verdict.approved else result.stop_detail
        print(f"{result.chat_id}: {outcome}{' (from the store)' * result.from_store}")

    stats = chat_stats(STORE)
    Path("reviews.html").write_text(stats.to_html(pattern), encoding="utf-8")
    print(f"\n{stats}\n\nThe plots are in reviews.html.")
    print("These commands make a test of a chat, run it, and erase the chats:")
    print(f"  groupchat chats case {STORE} {paths[0].name} >> cases.jsonl")
    print(f"  groupchat eval {sys.argv[0]}:pattern cases.jsonl")
    print(f"  groupchat chats erase {STORE} --owner legal")


if __name__ == "__main__":
    main()
