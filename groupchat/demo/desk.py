"""The desk's five agents and their handoffs."""

from __future__ import annotations

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from groupchat import ConversableAgent, DefaultPattern, OnCondition, Pattern, RevertToUserTarget, UserProxyAgent, tool
from groupchat.demo.menu import build_menu
from groupchat.demo.shop import SAMPLE_RESERVATION, Shop
from groupchat.demo.stand_in import StandIn
from groupchat.demo.workshop import Workshop

if TYPE_CHECKING:
    from groupchat.models.config import LLMConfigLike
    from groupchat.stores import StoreLike

SUGGESTIONS = tuple(build_menu([], date.today()))


def build_pattern(
    llm_config: LLMConfigLike | None = None,
    database: str | Path = ":memory:",
    store: StoreLike | None = None,
    buttons: bool = False,
) -> Pattern:
    """Build the desk. Without `llm_config`, a stand-in leads by choices, which are numbered or else `buttons`.

    `store` is where the chats are kept, so that the workshop can deliver its quotes to them.
    """
    shop = Shop(database)
    model = llm_config or StandIn(buttons)

    def agent(name: str, job: str, *tools: object) -> ConversableAgent:
        instructions = f"You work at a bike rental desk. {job} Be brief, and state only what your tools tell you."
        instructions += f" Visitors may try things out on the reservation {SAMPLE_RESERVATION}."
        return ConversableAgent(name, instructions, llm_config=model, description=job, functions=tools)  # type: ignore[arg-type]

    book = tool(requires_approval=True, approver="customer", preview=shop.preview_booking)(shop.book_bike)
    cancel = tool(requires_approval=True, preview=shop.preview_cancellation)(shop.cancel_reservation)
    report = tool(audience="customer")(Workshop(shop, store).report_damage)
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
    feedback = agent("Feedback", "You collect a rating from 1 to 5, and the comment word for word.", shop.save_feedback)
    workshop = agent("Workshop", "You take reports of damage, with a photo if there is one, and get a quote.", report)

    triage.handoffs.add_llm_conditions(
        [
            OnCondition(information, "Questions about bikes or prices"),
            OnCondition(reservations, "Making, checking or cancelling a reservation"),
            OnCondition(feedback, "A rating, praise or a complaint"),
            OnCondition(workshop, "Damage to a bike, or a repair"),
        ]
    )
    for specialist in (information, reservations, feedback, workshop):
        specialist.handoffs.add_llm_condition(OnCondition(triage, "Another topic"))

    return DefaultPattern(
        initial_agent=triage,
        agents=[triage, information, reservations, feedback, workshop],
        user_agent=UserProxyAgent("You"),
        group_after_work=RevertToUserTarget(),
    )
