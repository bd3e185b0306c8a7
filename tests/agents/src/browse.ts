// A test run that keeps Playwright's headless Chromium open.

import { execFileSync } from "node:child_process";

import { chromium } from "playwright-core";

const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
await (await chromium.launch({ executablePath })).newPage();
