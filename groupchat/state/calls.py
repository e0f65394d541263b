"""The life of a tool call: its states, and which may follow which.

A tool acts on the world, and a process can die while it does. So the chat commits that a call has started before the
tool is called, and commits its result afterwards. A run that finds a call "started" knows that an earlier run never
learned its outcome. What it does then depends on the call:

- A call that needed no approval is run again, so such a tool runs at least once.
- An approved call is run again only if its tool is idempotent. Otherwise the approval is used up. The approver is asked
  again, is told that the call may have run, and either runs it again or says what happened.

For example, a refund goes from proposed to approved to started, and the process is killed. The next run moves it to
unknown, and asks. The manager finds the payment at the bank and answers "It was paid". The call is now finished, and
the model reads that answer as its result.

The records belong to the `Tools` phase of the reply that made the calls. A call without a record is proposed.
"""

from __future__ import annotations

from typing import Literal, TypeAlias

from groupchat._util.structs import Struct

CallState: TypeAlias = Literal["proposed", "approved", "started", "unknown", "finished", "withdrawn"]

NEXT_STATES: dict[CallState, tuple[CallState, ...]] = {
    # The model has written the call. It goes straight to "finished" if it cannot run, as with bad arguments.
    "proposed": ("approved", "started", "finished", "withdrawn"),
    # A person has agreed to it. It is proposed again if the tool has changed since, or the chat was forked.
    "approved": ("proposed", "started", "finished", "withdrawn"),
    # The tool has been called, or is about to be.
    "started": ("finished", "unknown"),
    # Its run was cut short, and it may or may not have taken effect.
    "unknown": ("approved", "started", "finished"),
    # It has a result.
    "finished": (),
    # It never ran: it was refused, its approval expired, or a person's message overtook it.
    "withdrawn": (),
}


class CallRecord(Struct):
    state: CallState = "proposed"
    void_approvals: int = 0  # how many approvals of it no longer count; each new question has a new id
    may_have_run: bool = False  # it has been "unknown", whatever it is now
    shown: str | None = None  # its arguments, as its latest question showed them
    preview: str | None = None  # and what the tool said of those

    def go(self, state: CallState) -> None:
        assert state in NEXT_STATES[self.state], f"a call that is {self.state} cannot become {state}"
        self.state = state
        self.may_have_run |= state == "unknown"

    def void_approval(self) -> None:
        """Cancel the call's approval, so that a person is asked again whatever the tool's rule then says."""
        self.void_approvals += 1
        if self.state == "approved":
            self.go("proposed")

    @property
    def question_suffix(self) -> str:
        """Return the suffix that makes the id of each new question about this call unique.

        Without it, an answer that is sent twice could approve a later question.
        """
        return f"#{self.void_approvals + 1}" if self.void_approvals else ""
