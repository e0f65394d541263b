"""An insurance claims desk in a FastAPI app: a photo, a fraud check that only staff see, a garage's quote that comes
later, a follow-up, and a payment that a manager approves.

    python claims_desk.py                 # plays one claim through, offline
    MODEL=gpt-4o-mini uvicorn --factory claims_desk:create_app   # open /chat/, and sign in as "ada" or "maria"
"""

import os
import time
from datetime import timedelta
from typing import Annotated

from fastapi import FastAPI, Header, HTTPException
from offline import model_or_script
from pydantic import BaseModel

from groupchat import (
    Caller,
    ChatServer,
    ConversableAgent,
    DefaultPattern,
    Deferred,
    ReplyResult,
    RevertToUserTarget,
    RunContext,
    UserProxyAgent,
    deliver_result,
    post_message,
    tool,
)
from groupchat.stores import UnknownChatError
from groupchat.testing import call

STORE = os.environ.get("GROUPCHAT_STORE", "claims.db")
PATIENCE = timedelta(days=2)
# These stand for your own sign-in, and for the secret that you share with the garage.
PEOPLE = {"ada": Caller("ada"), "maria": Caller("u-17", name="Maria", may_review=True)}
GARAGE_KEY = "garage-secret"
garage_jobs = []


def look_up_risk(run: RunContext) -> str:
    """Score the customer's risk of fraud."""
    return f"{run.owner} scores 0.83, and is on the watch list."


@tool(audience="customer")
def ask_garage(damage: str, run: RunContext) -> Deferred:
    """Send the customer's photos to the garage, for a repair quote."""
    photos = [file.read() for file in run.files if file.media_type.startswith("image/")]
    if not photos:
        raise ValueError("The garage needs a photo. Ask the customer to attach one.")
    garage_jobs.append({"chat": run.chat_id, "job": run.idempotency_key, "damage": damage, "photos": photos})
    return Deferred(run.idempotency_key, timeout=timedelta(days=5))


def describe_payment(run: RunContext) -> str:
    if "quote" not in run.context:
        raise ValueError("There is no quote yet.")
    return f"Pay {run.owner} the garage's quote of {run.context['quote']} euros."


@tool(requires_approval=True, preview=describe_payment, audience="customer")
def pay_claim(run: RunContext, idempotency_key: str) -> str:
    """Pay the quoted amount, once the customer has accepted it."""
    return f"{run.context['quote']} euros are on their way to you."


model = model_or_script(
    call("ask_fraud", task="Check this customer."),
    call("look_up_risk"),
    "High risk: 0.83, on the watch list.",
    call("ask_garage", damage="A dented door"),
    "I have sent your photo to the garage, and will write when they answer.",
    "The garage quotes 840 euros. Do you accept?",
    "Have you had time to look at the quote?",
    call("pay_claim"),
    "Your claim is settled.",
)
fraud = ConversableAgent(
    "fraud", "You check claims for fraud.", llm_config=model, functions=[look_up_risk], audience="staff"
)
desk = ConversableAgent(
    "desk",
    "You handle car insurance claims. Have each checked for fraud, and never mention that check or its result. "
    "Then get a quote from the garage, and pay it if the customer accepts.",
    llm_config=model,
    functions=[fraud.as_tool(), ask_garage, pay_claim],
)
pattern = DefaultPattern(desk, [desk], UserProxyAgent("customer"), group_after_work=RevertToUserTarget())


def authenticate(request):
    return PEOPLE.get(request.headers.get("authorization", "").removeprefix("Bearer "))


class Quote(BaseModel):
    chat: str
    job: str
    euros: int


def create_app():
    chat = ChatServer(pattern, store=STORE, authenticate=authenticate, title="Claims")
    app = FastAPI(lifespan=chat.lifespan)
    app.mount("/chat", chat)

    @app.post("/garage/quotes", status_code=202)
    def take_quote(quote: Quote, x_garage_key: Annotated[str, Header()]):
        """The garage may send this twice, since both calls are safe to repeat."""
        if x_garage_key != GARAGE_KEY:
            raise HTTPException(403)
        result = ReplyResult(f"The repair costs {quote.euros} euros.", context_variables={"quote": quote.euros})
        try:
            deliver_result(STORE, quote.chat, quote.job, result)
        except UnknownChatError:
            raise HTTPException(404, "There is no such claim.") from None
        nudge = "The customer has not answered the quote. Ask them once."
        post_message(
            STORE, quote.chat, nudge, audience="staff", after=PATIENCE, unless_reply=True, message_id=quote.job
        )

    return app


def play_one_claim():
    from base64 import b64encode
    from io import BytesIO

    from fastapi.testclient import TestClient
    from PIL import Image

    def call_as(who, method, path="", **body):
        return client.request(
            method, f"/chat/threads/claim-1{path}", json=body, headers={"Authorization": f"Bearer {who}"}
        )

    def wait_for(replies):
        """Wait until the desk has written this many times, and has stopped."""
        while True:
            view = call_as("maria", "GET").json()
            written = [one for one in view["messages"] if one["role"] == "assistant" and one["content"]]
            if len(written) >= replies and view["status"] != "running":
                return view
            time.sleep(0.05)

    photo = BytesIO()
    Image.new("RGB", (4000, 3000), "silver").save(photo, "JPEG")
    source = {"type": "data", "value": b64encode(photo.getvalue()).decode(), "mimeType": "image/jpeg"}
    with TestClient(create_app()) as client:
        call_as(
            "ada",
            "POST",
            "/messages",
            content=[{"type": "text", "text": "My door."}, {"type": "image", "source": source}],
        )
        wait_for(1)
        quote = {"chat": garage_jobs[0]["chat"], "job": garage_jobs[0]["job"], "euros": 840}
        for _ in range(2):
            client.post("/garage/quotes", json=quote, headers={"X-Garage-Key": GARAGE_KEY})
        wait_for(3)
        call_as("ada", "POST", "/messages", content="Yes, I accept.")
        (approval,) = wait_for(3)["interrupts"]
        print("Maria approves:", approval["message"])
        call_as(
            "maria", "POST", "/resume", resume=[{"interruptId": approval["id"], "status": "resolved", "payload": True}]
        )
        wait_for(4)
        for who in PEOPLE:
            print(f"\nWhat {who} sees:")
            for message in call_as(who, "GET").json()["messages"]:
                if message["content"]:
                    print(f"  {message.get('name', 'tool')}: {message['content']}")


if __name__ == "__main__":
    PATIENCE = timedelta(seconds=1.5)
    play_one_claim()
