// Prints a camera's first COUNT events, live or from the log. It uses nothing but what docs/messages.md says.
import { decode, encode } from "@msgpack/msgpack";
import { Request, Subscriber } from "zeromq";

const [endpoint, controlEndpoint, camera, count] = process.argv.slice(2);
const [subscriber, control] = [new Subscriber(), new Request()];
subscriber.connect(endpoint);
subscriber.subscribe(`events/${camera} `);
control.connect(controlEndpoint);
let last = 0;

function show(event) {
  if (event.sequence <= last) return;
  last = event.sequence;
  console.log([last, event.type, event.class, event.line, event.direction].filter(Boolean).join(" "));
  if (last >= Number(count)) process.exit(0);
}

for await (const [frame] of subscriber) {
  const event = decode(frame.subarray(frame.indexOf(" ") + 1));
  if (event.sequence > last + 1) {
    await control.send(encode({ command: "events", camera, after: last }));
    decode((await control.receive())[0]).events.forEach(show);
  }
  show(event);
}
