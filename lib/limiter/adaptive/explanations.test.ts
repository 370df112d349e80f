import { expect, test } from "vitest";
import { createRate } from "#tools/simulator/rate.ts";
import { createSeededRandom } from "#tools/simulator/seeded-random.ts";
import { AttemptLog } from "./attempt-log.ts";
import { Evidence } from "./evidence.ts";
import { explainByChance, explainByRates } from "./explanations.ts";

const SEEDS = Array.from({ length: 10 }, (_, index) => index + 1);
const NO_COST = { requests: 0, tokens: 0, outputTokens: 0 };

/** Sends about `perMinute` calls of equal size a minute, for three minutes. */
function collectEvidence(random, perMinute, isAccepted) {
  const log = new AttemptLog();
  for (let now = 0; now < 180_000; now += (random(50, 150) / 100) * (60_000 / perMinute)) {
    const cost = { requests: 1, tokens: 600, outputTokens: 500 };
    const attempt = log.append(cost, now);
    if (isAccepted(now)) attempt.settle({ requests: 1, tokens: 140, outputTokens: 40 });
    else {
      attempt.settle(NO_COST);
      attempt.rejection = { cost, failure: { kind: "rate_limit", retryAfterMs: null } };
    }
  }
  return new Evidence(log, Infinity, 0);
}

function findExplanation(random, perMinute, isAccepted) {
  const evidence = collectEvidence(random, perMinute, isAccepted);
  return [
    explainByChance(evidence, false),
    ...explainByRates(evidence, undefined, Infinity),
  ].reduce((a, b) => (b.loss < a.loss ? b : a));
}

test.each([
  ["window", 1000],
  ["window", 10_000],
  ["window", 60_000],
  ["fixed", 10_000],
  ["fixed", 60_000],
  ["bucket", 60_000],
])(
  "a request limit as a %s of %i ms is found, and is not taken for a token rate",
  (algorithm, windowMs) => {
    for (const seed of SEEDS) {
      const random = createSeededRandom(seed);
      const limit = random(10, 40);
      const perMinute = (limit * 60_000) / windowMs;
      const rate = createRate({ limit, windowMs, algorithm });
      const { kind, shape } = findExplanation(random, 3 * perMinute, (now) => {
        if (rate.getWaitMs(1, now) > 0) return false;
        rate.charge(1, now);
        return true;
      });
      expect(kind, `seed ${seed}`).toBe("requests");
      const ratio = (shape.limit * 60_000) / shape.windowMs / perMinute;
      expect(Math.abs(ratio - 1), `seed ${seed}`).toBeLessThan(0.15);
    }
  },
);

test("rejections at random are not taken for a rate", () => {
  for (const seed of SEEDS) {
    const random = createSeededRandom(seed);
    const { kind } = findExplanation(random, random(60, 600), () => random(1, 5) > 1);
    expect(kind, `seed ${seed}`).toBe("random");
  }
});

test("no rate is offered that is far below the 480 calls accepted in the last minute", () => {
  const callsPerMinute = SEEDS.flatMap((seed) => {
    const random = createSeededRandom(seed);
    const evidence = collectEvidence(random, 600, () => random(1, 5) > 1);
    return explainByRates(evidence, undefined, Infinity).map(
      ({ shape }) => (shape.limit * 60_000) / shape.windowMs,
    );
  });
  expect(callsPerMinute.length).toBeGreaterThan(0);
  expect(Math.min(...callsPerMinute)).toBeGreaterThan(145);
});
