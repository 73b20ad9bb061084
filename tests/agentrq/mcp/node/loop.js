// The whole loop with the official npm client, as a worker and as a supervisor.
// Usage: node loop.js WORKSPACE_ID, with SERVER_URL, WORKER_TOKEN and SUPERVISOR_TOKEN set.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const NOTE = "Always end a greeting with the name of the harbour.";
const workspaceId = process.argv[2];
const { SERVER_URL, WORKER_TOKEN, SUPERVISOR_TOKEN } = process.env;

async function connect(path, options) {
  const client = new Client({ name: "npm-test", version: "1.0.0" });
  const pushes = [];
  client.fallbackNotificationHandler = async (push) => void pushes.push(push);
  await client.connect(new StreamableHTTPClientTransport(new URL(path, SERVER_URL), options));
  // Once it has listed the tools, the client checks each result against its schema.
  await client.listTools();
  async function call(name, args) {
    const result = await client.callTool({ name, arguments: args });
    assert.ok(!result.isError, `${name}: ${result.content[0].text}`);
    return result.structuredContent;
  }
  return { client, pushes, call };
}

async function eventually(what, check) {
  for (let tries = 0; tries < 600; tries++) {
    const found = await check();
    if (found) return found;
    await sleep(100);
  }
  assert.fail(`${what} did not come`);
}

const worker = await connect(`/mcp/${workspaceId}?token=${WORKER_TOKEN}`);
const supervisor = await connect("/mcp", {
  requestInit: { headers: { Authorization: `Bearer ${SUPERVISOR_TOKEN}` } },
});

async function assign(body) {
  return (await supervisor.call("createTask", { workspaceId, title: body, body, assignee: "agent" })).task.id;
}

async function take(taskId) {
  const { task } = await worker.call("getTask", { waitSeconds: 50 });
  assert.equal(task.id, taskId);
  await worker.call("updateTaskStatus", { taskId, status: "ongoing" });
  return task.prompt;
}

async function assertSeen(taskId, state, output) {
  const { task } = await supervisor.call("getTask", { workspaceId, taskId });
  assert.deepEqual([task.state, task.output], [state, output]);
}

const taskId = await assign("Write a greeting for Ada.");
assert.ok((await take(taskId)).includes("Write a greeting for Ada."));
await worker.call("reply", { chatId: taskId, text: "Hello, Ada." });
await worker.call("updateTaskStatus", { taskId, status: "completed" });
await assertSeen(taskId, "in_review", "Hello, Ada.");

await supervisor.call("reviewTask", { taskId, verdict: "revise", note: NOTE });
const push = await eventually("The push", () => worker.pushes.find((p) => p.params.content?.includes(NOTE)));
assert.equal(push.method, "notifications/claude/channel");
assert.equal(push.params.meta.chat_id, taskId);

assert.ok((await take(taskId)).includes(NOTE));
await worker.call("submitOutput", { taskId, text: "Hello, Ada, from Whitby." });
await supervisor.call("reviewTask", { taskId, verdict: "approve" });
await assertSeen(taskId, "approved", "Hello, Ada, from Whitby.");

const lesson = await eventually("The lesson", async () => {
  return (await supervisor.call("getMemory", { workspaceId })).lessons[0];
});
assert.ok((await take(await assign("Write a greeting for Grace."))).includes(lesson.text));

await worker.client.close();
await supervisor.client.close();
console.log(`Learned: ${lesson.text}`);
