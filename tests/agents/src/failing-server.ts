// A Codex server whose turn fails just before termd subscribes. It refuses termd's first connection, and has not
// recorded the failure when it is first asked.

import { poseAsCodex } from "./posing.js";

const refusals = [{ message: "busy" }];
const unrecorded = [{ id: "1", status: "interrupted", error: null, completedAt: null }];
const recorded = { id: "1", status: "failed", error: { message: "no credit is left" }, completedAt: 1 };

poseAsCodex((method, id) => {
  const data = method === "thread/turns/list" ? [unrecorded.pop() ?? recorded] : [];
  const result = { data, thread: { status: { type: "systemError" } } };
  return [JSON.stringify({ id, result, error: refusals.pop() })];
});
