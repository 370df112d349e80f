import { expect, test } from "vitest";
import { DAY_MS, toIsoTime } from "#core/time.ts";
import { createSeededRandom } from "#tools/simulator/seeded-random.ts";
import { createRateLimitFault, startHistoryServer } from "./fixture.ts";

const STEP_COUNT = 60;
const PROJECTS = ["shop", "blog", null];
/** US dollars for a million input tokens. Output costs twice as much. */
const PRICES = { main: 3, spare: 5, removed: 7 };
const CAUSES_BY_STATUS = {
  200: null,
  400: "bad_request",
  429: "rate_limit",
  499: "cancelled",
  500: "provider_error",
};

/**
 * Sends seeded traffic, and returns events that are built only from what the simulated providers
 * received and what the clients saw. Each event has labels, and counts named as in the stats.
 */
async function runTraffic(server, seed) {
  const { api, clock, advanceUntilSettled } = server;
  const random = createSeededRandom(seed);
  const pick = (values) => values[random(0, values.length - 1)];
  const fields = { adaptive: false, concurrency: 1, maxAttempts: 3 };
  const providers = [
    server.provider,
    await server.addProvider("spare", fields),
    await server.addProvider("removed", fields),
  ];
  await server.provider.updateProvider({ ...fields, overflowTo: "spare" });
  await api("PATCH", "/api/settings", { subjectMaxFailures: null });
  const keys = [];
  for (const name of ["first", "second", "third"])
    keys.push(await api("POST", "/api/keys", { name, role: "client" }));
  const keyIds = keys.map(({ id }) => id);

  const attempts = [];
  for (const { id, sim } of providers) {
    for (const model of ["small", "large"]) {
      const prices = { inputPrice: PRICES[id], cachedInputPrice: 1, outputPrice: 2 * PRICES[id] };
      await api("PUT", `/api/providers/${id}/models/${model}`, prices);
    }
    sim.configure({
      usage: () => ({ input: random(100, 900), cached: random(0, 100), output: random(1, 90) }),
      fault(request) {
        const status = pick([200, 200, 200, 200, 200, 200, 429, 429, 429, 429, 400, 500]);
        attempts.push({ provider: id, name: request.headers["x-test-name"], status, request });
        if (status === 429) return createRateLimitFault(pick([20, 300]));
        return status === 200 ? undefined : { type: "status", status };
      },
    });
  }

  const calls = [];
  const jobs = [];
  const pickLabels = () => ({
    key: pick(keys),
    project: pick(PROJECTS),
    agentType: pick(["review", "fix"]),
    subject: pick(["!1", "!2"]),
  });

  function prepareCall(provider, { key, ...labels }, job = null, headers = {}) {
    const call = {
      ...labels,
      name: String(calls.length),
      provider: provider.id,
      key: key.id,
      model: pick(["small", "large"]),
      job,
    };
    calls.push(call);
    const labelHeaders = {
      "x-headgate-agent-type": labels.agentType,
      "x-headgate-subject": labels.subject,
      ...(labels.project && { "x-headgate-project": labels.project }),
    };
    const allHeaders = { ...(job ? { "x-headgate-activity": job.id } : labelHeaders), ...headers };
    return [call, { name: call.name, model: call.model, token: key.key, headers: allHeaders }];
  }

  async function sendCall(labels, job) {
    const provider = pick(providers);
    const headers = random(0, 2) === 0 ? { "x-headgate-max-wait-ms": "0" } : {};
    const [call, options] = prepareCall(provider, labels, job, headers);
    call.status = (await advanceUntilSettled(provider.call(options))).status;
    call.provider = attempts.findLast(({ name }) => name === call.name)?.provider ?? call.provider;
    return call;
  }

  /** A job fails at its first failed call, and its parent with it. */
  async function runJob(labels, parent = null, depth = 0) {
    const { key, project, agentType, subject } = labels;
    const job = { ...labels, id: `job-${jobs.length}`, key: key.id, parent, failure: null };
    jobs.push(job);
    const body = {
      id: job.id,
      agentType,
      subject,
      project: project ?? undefined,
      parentId: parent?.id,
    };
    await api("POST", "/api/activities", body, key.key);
    for (let count = random(1, 2); count > 0 && !job.failure; count--) {
      const call = await sendCall(labels, job);
      job.provider ??= call.provider;
      job.model ??= call.model;
      if (call.status !== 200) job.failure = call;
    }
    if (!job.failure && depth < 2 && random(0, 2) > 0)
      job.failure = (await runJob(labels, job, depth + 1)).failure;
    job.status = job.failure
      ? "failed"
      : pick(["completed", "completed", "completed", "cancelled"]);
    job.cause = job.status === "completed" ? null : job.status;
    if (job.failure?.status === 429)
      Object.assign(job, { cause: "rate_limit", provider: job.failure.provider });
    await api("POST", `/api/activities/${job.id}/finish`, { status: job.status }, key.key);
    return job;
  }

  async function giveUp() {
    const provider = pick(providers);
    await provider.updateProvider({ paused: true });
    clock.advance(10_000);
    const [call, options] = prepareCall(provider, pickLabels());
    (await provider.enqueue(options)).disconnect();
    call.status = 499;
    await provider.waitForState({ queued: 0 });
    await provider.updateProvider({ paused: false });
  }

  for (let step = 0; step < STEP_COUNT; step++) {
    if (step === STEP_COUNT / 2) {
      await api("DELETE", `/api/providers/${providers.pop().id}`);
      await api("DELETE", `/api/keys/${keys.pop().id}`);
    }
    const action = random(0, 9);
    if (action === 0) await giveUp();
    else if (action < 5) await runJob(pickLabels());
    else await sendCall(pickLabels());
    clock.advance(pick([1, 1, 1, 7000]));
  }

  const getJobCause = (job) => job && (job.cause ?? getJobCause(job.parent));
  const callEvents = calls.flatMap(({ job, status, ...labels }) => {
    const cause = getJobCause(job) ?? CAUSES_BY_STATUS[status];
    const ownAttempts = attempts.filter(({ name }) => name === labels.name);
    const {
      input = 0,
      cached = 0,
      output = 0,
    } = status === 200 ? ownAttempts.at(-1).request.usage : {};
    const cost = (input - cached + 2 * output) * PRICES[labels.provider] + cached;
    const wasteFactor = Number(cause !== null);
    return [
      ...ownAttempts.map((attempt) => ({
        ...labels,
        cause,
        provider: attempt.provider,
        providerFaults: Number(attempt.status === 500),
        providerRateLimits: Number(attempt.status === 429),
        absorbedRateLimits: Number(attempt.status === 429 && status !== 429),
      })),
      {
        ...labels,
        cause,
        calls: 1,
        usefulCalls: Number(cause === null),
        wastedCalls: wasteFactor,
        failedCalls: Number(status !== 200 && status !== 499),
        rateLimitedCalls: Number(status === 429),
        cancelledWhileQueuedCalls: Number(status === 499),
        inputTokens: input,
        cachedInputTokens: cached,
        outputTokens: output,
        wastedInputTokens: wasteFactor * input,
        wastedOutputTokens: wasteFactor * output,
        rateLimitWastedInputTokens: cause === "rate_limit" ? input : 0,
        costUsd: cost,
        wastedCostUsd: wasteFactor * cost,
      },
    ];
  });
  const jobEvents = jobs.map((job) => ({
    ...job,
    endedActivities: 1,
    completedActivities: Number(job.status === "completed"),
    failedActivities: Number(job.status === "failed"),
    rateLimitedActivities: Number(job.cause === "rate_limit"),
  }));
  return { events: [...callEvents, ...jobEvents], keyIds };
}

/** Times are left out, as only Headgate's clock measures them. */
const TIME_FIELDS = ["waitP50Ms", "waitP95Ms", "busyMs", "meanConcurrency"];

/** The expected value of every other field of `totals`. */
function recount(events, totals) {
  const names = Object.keys(totals).filter((name) => !TIME_FIELDS.includes(name));
  const sum = (name) => events.reduce((total, event) => total + (event[name] ?? 0), 0);
  return Object.fromEntries(
    names.map((name) => [name, /costUsd/i.test(name) ? sum(name) / 1e6 : sum(name)]),
  );
}

function selectEvents(events, filter) {
  const entries = Object.entries(filter).filter(([, value]) => value !== undefined);
  return events.filter((event) => entries.every(([name, value]) => event[name] === value));
}

/** The filter of each list that the Overview links to, by the count that it must match. */
const LIST_FILTERS = {
  calls: {},
  failedCalls: { outcome: "failed" },
  rateLimitedCalls: { outcome: "rate_limited" },
  cancelledWhileQueuedCalls: { cancelledWhileQueued: true },
  providerRateLimits: { providerRateLimited: true },
  absorbedRateLimits: { rateLimitAbsorbed: true },
  wastedCalls: { wasteCause: "any" },
  usefulCalls: { wasteCause: "none" },
};

test.each([1, 2])(
  "every total under every filter equals the providers' own count (seed %d)",
  async (seed) => {
    const server = await startHistoryServer();
    const { get, clock, listCalls } = server;
    const startedAt = clock.now();
    const { events, keyIds } = await runTraffic(server, seed);
    const allTotals = await server.getTotals();
    const totals = recount(events, allTotals);
    const coveredFields = [
      "absorbedRateLimits",
      "rateLimitedActivities",
      "cancelledWhileQueuedCalls",
      "wastedCostUsd",
    ];
    expect(coveredFields.filter((name) => totals[name] === 0)).toEqual([]);
    expect(
      (await listCalls({ provider: "main", providerRateLimited: true })).map(
        (call) => call.providerId,
      ),
    ).toContain("spare");

    // With the second range, the last minute is counted from single rows.
    const ranges = [{}, { from: toIsoTime(startedAt - DAY_MS), to: toIsoTime(clock.now() + 1) }];
    const filters = [undefined, ...Object.keys(PRICES)].flatMap((provider) =>
      [undefined, "shop"].flatMap((project) =>
        [undefined, keyIds[0], keyIds[2]].map((key) => ({ provider, project, key })),
      ),
    );
    for (const [index, filter] of filters.entries()) {
      const message = JSON.stringify(filter);
      const matching = selectEvents(events, filter);
      const query = { ...filter, ...ranges[(index + seed) % 2] };
      expect(await server.getTotals(query), message).toMatchObject(recount(matching, totals));

      const { items } = await get("/api/stats/providers", query);
      expect(
        items.map((row) => row.providerId),
        message,
      ).toEqual([...new Set(matching.map((event) => event.provider))].sort());
      for (const row of items)
        expect(row, message).toMatchObject(
          recount(selectEvents(matching, { provider: row.providerId }), totals),
        );

      for (const by of [
        "cause",
        "provider",
        "model",
        "project",
        "agentType",
        "key",
        ...(filter.key ? [] : ["subject"]),
      ]) {
        const waste = await get("/api/waste", { ...query, by, limit: 200 });
        expect(waste.totals, message).toMatchObject(recount(matching, totals));
        const wastedTokens = waste.items.reduce((sum, row) => sum + row.wastedInputTokens, 0);
        expect(wastedTokens, `${message} ${by}`).toBe(waste.totals.wastedInputTokens);
        for (const row of waste.items) {
          const { project, agentType } = row;
          const labels = { model: { provider: row.providerId }, subject: { project, agentType } }[
            by
          ];
          const rowEvents = selectEvents(matching, { ...labels, [by]: row.name });
          expect(row, `${message} ${by}`).toMatchObject(recount(rowEvents, totals));
        }
      }

      for (const [count, listFilter] of Object.entries(LIST_FILTERS)) {
        const callNames = new Set(
          matching.filter((event) => event[count]).map((event) => event.name),
        );
        expect(await listCalls({ ...query, ...listFilter }), `${message} ${count}`).toHaveLength(
          callNames.size,
        );
      }
      const failedJobs = await get("/api/activities", {
        ...filter,
        reason: "rate_limit",
        limit: 1000,
      });
      expect(failedJobs.items, message).toHaveLength(
        recount(matching, totals).rateLimitedActivities,
      );
    }
    const { items } = await get("/api/stats/providers");
    expect(items.reduce((sum, row) => sum + row.busyMs, 0)).toBe(allTotals.busyMs);
  },
);
