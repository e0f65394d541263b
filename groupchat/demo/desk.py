"""The desk's four agents and their handoffs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from groupchat import ConversableAgent, DefaultPattern, OnCondition, Pattern, RevertToUserTarget, UserProxyAgent, tool
from groupchat.demo.rule_model import RuleModel
from groupchat.demo.shop import Shop

if TYPE_CHECKING:
    from groupchat.models.config import LLMConfigLike


def build_pattern(llm_config: LLMConfigLike | None = None, database: str | Path = ":memory:") -> Pattern:
    """Without `llm_config`, a rule-based stand-in takes the model's place."""
    shop = Shop(database)
    model = llm_config or RuleModel()

    def agent(name: str, job: str, *tools: object) -> ConversableAgent:
        instructions = f"You work at a bike rental desk. {job} Be brief, and state only what your tools tell you."
        return ConversableAgent(name, instructions, llm_config=model, description=job, functions=tools)  # type: ignore[arg-type]

    book = tool(requires_approval=True, approver="customer")(shop.book_bike)
    cancel = tool(requires_approval=True)(shop.cancel_reservation)
    triage = agent("Triage", "You hand each request to the right colleague, and ask when the topic is unclear.")
    information = agent("Information", "You answer questions about bikes and prices.", shop.list_bikes)
    reservations = agent(
        "Reservations",
        "You make, look up and cancel reservations.",
        shop.find_reservation,
        cancel,
        book,
        shop.todays_date,
    )
    feedback = agent("Feedback", "You collect a rating from 1 to 5, and any comment.", shop.save_feedback)

    triage.handoffs.add_llm_conditions(
        [
            OnCondition(information, "Questions about bikes or prices"),
            OnCondition(reservations, "Making, checking or cancelling a reservation"),
            OnCondition(feedback, "A rating, praise or a complaint"),
        ]
    )
    for specialist in (information, reservations, feedback):
        specialist.handoffs.add_llm_condition(OnCondition(triage, "Another topic"))

    return DefaultPattern(
        initial_agent=triage,
        agents=[triage, information, reservations, feedback],
        user_agent=UserProxyAgent("You"),
        group_after_work=RevertToUserTarget(),
    )
