// A Codex server that answers termd with nonsense.

import { poseAsCodex } from "./posing.js";

const methods = ["turn/completed", "item/started", "item/completed", "item/commandExecution/outputDelta"];
const params = { threadId: "chat", turn: { id: 7, status: "completed" }, item: [], delta: 1 };

poseAsCodex((_, id) => [
  "}{",
  "null",
  ...methods.map((method) => JSON.stringify({ method, params })),
  JSON.stringify({ id, result: { data: [null, 3], thread: { status: { type: "odd" }, path: "/" } } }),
]);
