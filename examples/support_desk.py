"""An airline's support desk. A customer sends a receipt, a manager approves the refund, and the desk remembers.

Each call below could be made by another process, days later. `groupchat chats list desk.db` shows the chats.
"""

from dataclasses import dataclass, field

from offline import model_or_script
from pydantic import BaseModel

from groupchat import (
    Attachment,
    ConversableAgent,
    DefaultPattern,
    Memory,
    OnCondition,
    RedactionGuardrail,
    RevertToUserTarget,
    RunContext,
    UserProxyAgent,
    initiate_group_chat,
    open_store,
    resume_group_chat,
    tool,
    with_files,
)
from groupchat.testing import call, handoff

STORE = "desk.db"


class Case(BaseModel):
    tier: str = "basic"
    refunded: int = 0


@dataclass
class Airline:
    bookings: dict[str, str]
    payments: dict[str, int] = field(default_factory=dict)


def find_booking(reference: str, run: RunContext[Airline, Case]) -> str:
    """Look a booking up."""
    return run.deps.bookings.get(reference, "There is no such booking.")


def fare_rules():
    """Fetch the rules on bags and refunds."""
    return with_files("The rules.", Attachment(b"A bag that is a day late earns up to 300 euros.", "rules.txt"))


@tool(requires_approval=lambda euros: euros > 100, former_names=["pay_back"])
def refund(euros: int, run: RunContext[Airline, Case]) -> str:
    """Pay the customer back."""
    run.deps.payments[run.idempotency_key] = euros  # by its key, so that a crash cannot pay twice
    run.context.refunded += euros
    return "Paid."


def greeting(run: RunContext[Airline, Case]) -> str:
    return f"You greet a {run.context.tier} customer of an airline, and find out what they need."


def vip_becomes_tier(variables):
    """The desk's first version had a flag where this one has tiers."""
    variables["tier"] = "gold" if variables.pop("vip", False) else "basic"


def welcome(request):
    return "Welcome back. Has your bag turned up?" if b"bag" in request.messages_json else "Welcome. How can I help?"


model = model_or_script(
    handoff("claims"),
    [call(find_booking, reference="QX7"), call(fare_rules)],
    "I am sorry. Please send the receipt for what you had to buy.",
    call(refund, euros=180),
    "The 180 euros are on their way.",
    welcome,
    welcome,
)
memory = Memory(store=STORE)
triage = ConversableAgent("triage", greeting, llm_config=model, memory=memory)
claims = ConversableAgent(
    "claims",
    "You settle claims. Check the booking and the rules, and refund what a receipt shows.",
    llm_config=model,
    functions=[find_booking, fare_rules, refund],
    parallel_tools=True,
    former_names=["billing"],
)
triage.handoffs.add(OnCondition(claims, "Lost bags, delays and refunds"))
pattern = DefaultPattern(
    triage,
    [triage, claims],
    UserProxyAgent("customer"),
    context_variables=Case(),
    group_after_work=RevertToUserTarget(),
    guardrails=[RedactionGuardrail("card", "street")],
    upgrade_context=[vip_becomes_tier],
)

if __name__ == "__main__":
    airline = Airline({"QX7": "Lisbon to Oslo. One bag, two days late."})
    options = {"store": STORE, "deps": airline, "human": "pause"}

    complaint = "My bag on QX7 is late. I paid with 4111 1111 1111 1111."
    result, _, _ = initiate_group_chat(
        pattern,
        complaint,
        owner="customer-1",
        metadata={"channel": "app"},
        context_variables=Case(tier="gold"),
        **options,
    )
    receipt = Attachment(b"Coat, 180 euros. Deliver to 12 Harbour Road.", "receipt.txt")
    resume_group_chat(pattern, chat_id=result.chat_id, reply=with_files("Here it is.", receipt), **options)

    for waiting in open_store(STORE).chats(status="awaiting_approval", metadata={"channel": "app"}):
        _, case, _ = resume_group_chat(pattern, chat_id=waiting.id, approve=True, **options)
        print(f"Approved for {waiting.owner}: {case!r}")

    for owner in ("customer-1", "customer-2"):
        initiate_group_chat(pattern, "Hello.", owner=owner, **options)
    memory.forget("customer-1")
