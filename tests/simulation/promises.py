"""The promises of docs/durability.md as a small model, which knows nothing of how they are kept.

The simulation tells it what people did and what the tools and the model were asked to do. Each check holds under every
order in which concurrent work may finish, so a busy machine cannot fail one.
"""

from dataclasses import dataclass, field

CARD = "4111 1111 1111 1111"
PASSWORD = "made-up-tr0ub4dor"


@dataclass
class Grant:
    """One approval, with the arguments that its giver was shown."""

    question_id: str
    arguments: dict
    is_from_staff: bool


@dataclass
class Promises:
    broken: list = field(default_factory=list)  # a tool that raised would only be reported to the model
    grants: list = field(default_factory=list)
    used: set = field(default_factory=set)  # ids of questions, since two people who answer one give one approval
    keys: dict = field(default_factory=dict)  # the idempotency key of each order that was booked
    unstarted: set = field(default_factory=set)  # the orders of the calls that the model has made, until they run
    withdrawn: set = field(default_factory=set)
    started: list = field(default_factory=list)
    sent: set = field(default_factory=set)
    accepted: set = field(default_factory=set)
    delivered: set = field(default_factory=set)  # orders
    follow_ups: set = field(default_factory=set)  # the timers that a reply cancels
    never: set = field(default_factory=set)  # the timers that were cancelled, or are not due for a day
    is_taken_over: bool = False
    is_in_fork: bool = False

    def require(self, holds, promise):
        if not holds:
            self.broken.append(promise)

    def grant(self, question_id, arguments, is_from_staff, may_have_run):
        grant = Grant(question_id, arguments, is_from_staff)
        if grant not in self.grants:  # a repeat grants nothing new
            self.grants.append(grant)
        if may_have_run:  # its approver has asked for it anew
            self.withdrawn.discard(arguments["order"])

    def note_start(self, order):
        if not self.is_in_fork:
            self.require(order not in self.withdrawn, "a call ran after a stop and a message")
            self.unstarted.discard(order)
            self.started.append(order)

    def note_stop_and_message(self, unstarted, started_before):
        """Withdraw the calls that had not started at a stop, now that the message after it has been accepted."""
        self.withdrawn |= unstarted
        self.require(unstarted.isdisjoint(self.started[started_before:]), "a call ran after a stop and a message")

    def use_approval(self, arguments, approver):
        if self.is_in_fork:
            self.broken.append("a fork ran a call on the original's approval")
            return
        given = [one for one in self.grants if one.arguments["order"] == arguments["order"]]
        as_shown = [one for one in given if one.arguments == arguments]
        allowed = [one for one in as_shown if one.is_from_staff or approver == "customer"]
        unused = [one.question_id for one in allowed if one.question_id not in self.used]
        if not given:
            self.broken.append("a call ran that nobody approved")
        elif not as_shown:
            self.broken.append("a call ran with arguments that were not shown")
        elif not allowed:
            self.broken.append("a customer approved a tool that is for staff")
        elif not unused:
            self.broken.append("one approval ran twice")
        self.used.update(unused[:1])

    def use_approval_with_key(self, arguments, key):
        """An idempotent tool may run again on one approval, but only under the same key."""
        if self.is_in_fork or arguments["order"] not in self.keys:
            self.use_approval(arguments, "staff")
        if not self.is_in_fork:
            self.require(self.keys.setdefault(arguments["order"], key) == key, "a call ran again under another key")

    def check_no_secret(self, text, place):
        self.require(CARD not in text, f"a card number reached {place}")
        self.require(PASSWORD not in text, f"a password reached {place}")

    def check_messages(self, texts):
        """Check the messages that a chat holds, read or not. One that was never acknowledged may be missing."""
        for name in sorted(self.sent):
            copies = sum(name in text for text in texts)
            self.require(copies <= 1, "a message was taken twice")
            self.require(copies or name not in self.accepted, "an accepted message was lost")
        self.require(not any(name in text for name in self.never for text in texts), "a timer went off that must not")

    def check_results(self, deferred, results):
        """Check the outside results that a chat holds. `deferred` has the orders whose calls it knows to be open."""
        for order in self.delivered:
            copies = results.count(f"res-{order}")
            self.require(copies <= 1, "a result was taken twice")
            self.require(copies or order not in deferred, "a result was lost")
            self.require(not copies or order in deferred, "a result was taken for no call")
