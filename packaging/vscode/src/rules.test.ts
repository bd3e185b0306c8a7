import assert from "node:assert/strict";
import { test } from "node:test";

import type { Terminal } from "./api";
import { inert, label } from "./labels";
import type { Entry } from "./model";
import { costOf, rearrange, recentFailures, successorOf, withinLimit } from "./rules";

/** From `project/chat/name`. */
function entry(path: string, more: Partial<Terminal> = {}): Entry {
  const [project = "", chat, name = ""] = path.split("/");
  const terminal = { id: path, name, workspace: `/${project}`, ports: [], command: [], ...more } as Terminal;
  return { terminal, project, threadId: chat, chat, name, mark: "" };
}

const ids = (entries: Entry[]) => entries.map(({ terminal }) => terminal.id);
const at = (seconds: number) => ({ seconds: String(seconds), nanos: 0 });

void test("the first nine letters tell every tab from every other", () => {
  const all = [
    ...["shop/Fix cart/web", "shop/Fix checkout/api", "shop/Fix cart/storybook", "blog/Theme/web", "blog/Theme/api"],
    ...["admin-portal/Roles/web", "admin-panel/Roles/web", "blog/Theme/test-runner-unit", "blog/Theme/test-runner-e2e"],
  ].map((path) => entry(path));
  const visible = all.map((each) => label(each, all).slice(0, 9));
  assert.equal(new Set(visible).size, all.length, visible.join(", "));
});

void test("other people's text has no link, icon or control character", () => {
  assert.doesNotMatch(inert("[x](command:y) $(zap)\x1b\n"), /\]\(|\$\(|\p{Cc}/u);
});

void test("output costs nothing, a port a redraw, and only a new name or state a call", () => {
  const { terminal } = entry("shop/fix/web");
  const changes: Partial<Terminal>[] = [{ preview: "GET /", lastOutputAt: at(9) }, { ports: [80] }, { name: "api" }];
  assert.deepEqual(
    changes.map((change) => costOf(terminal, { ...terminal, ...change })),
    ["nothing", "redraw", "labels"],
  );
});

void test("this project gets a tab even when those that were seen fill the limit", () => {
  const all = ["shop//web", "blog//a", "blog//b", "blog//c"].map((path) => entry(path));
  const chosen = withinLimit(
    all,
    2,
    ({ name }) => ["a", "b"].includes(name),
    ({ project }) => project === "shop",
  );
  assert.deepEqual(ids(chosen), ["shop//web", "blog//a", "blog//b"]);
});

void test("rearranging gives the wanted order, and leaves alone what is in place", () => {
  for (const present of ["", "a", "abc", "acb", "xaybc", "bc"].map((word) => word.split(""))) {
    const { close, open } = rearrange(present, ["a", "b", "c"]);
    assert.deepEqual([...present.filter((id) => !close.includes(id)), ...open], ["a", "b", "c"]);
  }
  assert.deepEqual(rearrange(["x", "a", "c"], ["a", "b", "c"]), { close: ["x", "c"], open: ["b", "c"] });
});

void test("a tab goes on only with the same project's terminal of that name", () => {
  const old = entry("shop/a/web", { endedAt: at(5) });
  const earlier = entry("shop/b/web", { startedAt: at(1), endedAt: at(2) });
  assert.equal(successorOf(old, [old, earlier, entry("blog/a/web")]), undefined);
  assert.equal(successorOf(old, [entry("shop/c/web"), earlier])?.chat, "c");
});

void test("a failure is listed until it is run again or grows old", () => {
  const failed = (path: string, seconds: number) => entry(path, { failed: true, endedAt: at(seconds) });
  const ended = [
    failed("shop/a/old", 1),
    failed("shop/a/web", 900),
    failed("shop/a/api", 900),
    failed("shop/b/api", 901),
  ];
  assert.deepEqual(ids(recentFailures([entry("shop/c/web")], ended, 1_000_000)), ["shop/b/api"]);
});
