"""A hotel's front desk, for measuring a real model on the conversations of hotel.jsonl.

    HOTEL_URL=http://127.0.0.1:8080/v1 HOTEL_STEERING=guided \
        groupchat eval tests/benchmarks/hotel.py:pattern tests/benchmarks/hotel.jsonl --run-tools

The conversations are model-written and model-labelled. The first, second and fifth have been used in tuning.
"""

import os

from groupchat import ConversableAgent, DefaultPattern, OnCondition, RevertToUserTarget, UserProxyAgent


def find_booking(booking_code: str) -> str:
    """Look up a booking."""
    return f"Booking {booking_code} is for room {number_of(booking_code, 3)}."


def cancel_booking(booking_code: str) -> str:
    """Cancel a booking."""
    return f"The booking is cancelled. Cancellation number {number_of(booking_code, 7)}."


def request_cleaning(room: int) -> str:
    """Send a cleaner to a room."""
    return f"A cleaner is on the way. Job number {number_of(room, 11)}."


def report_repair(room: int, problem: str) -> str:
    """Report something broken in a room."""
    return f"Reported. Ticket number {number_of(room, 13)}."


def points_balance(member_id: str) -> str:
    """Get a member's loyalty points."""
    return f"Member {member_id} has {number_of(member_id, 17)} points."


def block_card(member_id: str) -> str:
    """Block a lost or stolen loyalty card."""
    return f"The card is blocked. Case number {number_of(member_id, 19)}."


def number_of(value, factor):
    return sum(str(value).upper().encode()) * factor % 900 + 100


CHANGES = {"cancel_booking", "request_cleaning", "report_repair", "block_card"}
MANNER = " Be polite and brief, and give the guest any number that a tool returns. Pass other requests to a colleague."
TEAM = {  # name: (instructions, when to hand off to it, tools)
    "reception": ("You greet a hotel's guests, and pass each request to the right colleague.", "", []),
    "reservations": (
        "You handle a hotel's reservations." + MANNER,
        "The guest wants to check or cancel a booking",
        [find_booking, cancel_booking],
    ),
    "housekeeping": (
        "You run a hotel's housekeeping." + MANNER,
        "A room needs cleaning, or something in it is broken",
        [request_cleaning, report_repair],
    ),
    "loyalty": (
        "You look after a hotel's loyalty club." + MANNER,
        "Loyalty points and lost membership cards",
        [points_balance, block_card],
    ),
}


def pattern():
    model = {"model": "local", "base_url": os.environ["HOTEL_URL"], "api_key": "none", "temperature": 0}
    if steering := os.environ.get("HOTEL_STEERING"):
        model["steering"] = steering
    agents = {
        name: ConversableAgent(name, instructions, llm_config=model, functions=tools)
        for name, (instructions, _, tools) in TEAM.items()
    }
    for name, agent in agents.items():
        for other, (_, condition, _) in TEAM.items():
            if condition and other != name:
                agent.handoffs.add(OnCondition(agents[other], condition))
    guest = UserProxyAgent("guest")
    return DefaultPattern(agents["reception"], [*agents.values()], guest, group_after_work=RevertToUserTarget())
