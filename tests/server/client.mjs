// The protocol's own client, which refuses events that are out of order.
import { createRequire } from "node:module";

const [folder, url, picture] = process.argv.slice(2);
const { HttpAgent } = createRequire(`${folder}/`)("@ag-ui/client");
const agent = new HttpAgent({ url });
const handoffs = [];
const subscriber = { onCustomEvent: ({ event }) => void handoffs.push(event.value.to) };

const photo = { type: "image", source: { type: "data", value: picture, mimeType: "image/png" } };
for (const content of ["Book a bike", "Cargo", [{ type: "text", text: "10" }, photo], "tomorrow"]) {
  agent.addMessage({ id: String(agent.messages.length), role: "user", content });
  await agent.runAgent({}, subscriber);
}
const resume = agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload: { approved: true } }));
await agent.runAgent({ resume }, subscriber);
agent.addMessage({ id: "last", role: "user", content: "See bikes and prices" });
await agent.runAgent({}, subscriber);
console.log(JSON.stringify({ handoffs, approvals: resume.length, messages: agent.messages }));
