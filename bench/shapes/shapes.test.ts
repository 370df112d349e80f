import { expect, test } from "vitest";
import { headgate } from "./headgate.ts";
import { runOracle } from "./reference.ts";
import { EVENT_RUN_MS, SHAPES } from "./scenarios.ts";
import { Simulation } from "./simulation.ts";
import { VARIANT_SHAPES } from "./variants.ts";

const SEEDS = Array.from({ length: 12 }, (_, index) => index + 1);
/** Long enough for a wait budget to run out. Runs with very short calls are cut sooner. */
const RUN_MS = 2 * EVENT_RUN_MS;
const MAX_CALL_COUNT = 4000;

function createShortScenario(shape, seed) {
  const scenario = shape.createScenario(seed);
  const { measureFromMs, callerCount } = scenario;
  const runMs = (MAX_CALL_COUNT * scenario.createCall(0).durationMs) / callerCount;
  return { ...scenario, durationMs: measureFromMs + Math.min(RUN_MS, runMs) };
}

test.each(SHAPES)("$name: no caller sees an error, and calls keep being served", (shape) => {
  for (const seed of SEEDS) {
    const { callerCount, result } = runOracle(createShortScenario(shape, seed), seed);
    const run = new Simulation({ ...createShortScenario(shape, seed), callerCount }, seed).run(
      headgate,
    );
    expect(run.errorCount, `seed ${seed}`).toBe(0);
    expect(run.work, `seed ${seed}`).toBeGreaterThan(result.work / 4);
  }
});

test.each(VARIANT_SHAPES.filter(({ name }) => name.endsWith("two minutes")))(
  "$name: a wrong limit does not hold calls for long",
  (shape) => {
    for (const seed of SEEDS) {
      const { result } = runOracle(shape.createScenario(seed), seed);
      const run = new Simulation(shape.createScenario(seed), seed).run(headgate);
      expect(run.errorCount, `seed ${seed}`).toBe(0);
      expect(run.work, `seed ${seed}`).toBeGreaterThan(0.75 * result.work);
    }
  },
);

test.each(SHAPES)("$name: a seed fixes the result", (shape) => {
  const run = () => new Simulation(createShortScenario(shape, 5), 5).run(headgate);
  expect(run()).toEqual(run());
});

test.each([
  ["Cap with a Retry-After of 5 or 30 s", 5024, 0.94],
  ["Cap with a Retry-After of 5 or 30 s", 5038, 0.94],
  ["Cap with a Retry-After of 5 or 30 s", 5044, 0.94],
  ["Cap, fixed", 5045, 0.99],
  ["Cache reads exempt, tpm set", 5046, 0.9],
  ["Sliding minute that counts rejections", 5002, 0.85],
  // Dense random rejections form long runs that have acceptances among them.
  ["Random 429", 7015, 0.92],
  // A fixed window fits the rejections of a cap that has just been lowered.
  ["Cap lowered, for two minutes", 158, 0.95],
  ["Cap lowered, for two minutes", 8042, 0.95],
  // The true rate is between one call in two seconds and one in three.
  ["Bucket that holds one second", 8013, 0.9],
  // A rate explains the rejections better than the confirmed cap does.
  ["Bucket that holds one second", 47, 0.85],
  // One call a second looks like a cap of 1 while each probe follows another attempt at once.
  ["Bucket that holds one second", 411, 0.85],
  ["Bucket that holds one second", 9032, 0.85],
  // An isolated call runs for two minutes above the learned cap.
  ["Bucket that holds one second", 61, 0.8],
])("%s: seed %i has no error and %f of the oracle's throughput", (name, seed, minShare) => {
  const shape = [...SHAPES, ...VARIANT_SHAPES].find((shape) => shape.name === name);
  const { callerCount, result } = runOracle(shape.createScenario(seed), seed);
  const run = new Simulation({ ...shape.createScenario(seed), callerCount }, seed).run(headgate);
  expect(run.errorCount).toBe(0);
  expect(run.work).toBeGreaterThan(minShare * result.work);
});

test("a rate is confirmed although each burst's first fit counts its undecided attempts", () => {
  const shape = SHAPES.find(({ name }) => name === "Sliding or fixed minute, no headers");
  const { callerCount } = runOracle(shape.createScenario(8041), 8041);
  const run = new Simulation({ ...shape.createScenario(8041), callerCount }, 8041).run(headgate);
  expect(run.rejectedCount / run.attemptCount).toBeLessThan(0.1);
});

test.each([36, 119, 121, 200])(
  "a first burst that arrives late does not make a sliding window pass for a fixed one (seed %i)",
  (seed) => {
    const shape = SHAPES.find(({ name }) => name === "Sliding minute, full headers");
    const createScenario = () => ({
      ...shape.createScenario(seed),
      durationMs: EVENT_RUN_MS,
      isStreamed: false,
    });
    const { callerCount, result } = runOracle(createScenario(), seed);
    const simulation = new Simulation({ ...createScenario(), callerCount }, seed);
    const { clock } = simulation;
    const connectedAt = clock.now() + 1000;
    const sendAttempt = simulation.sendAttempt.bind(simulation);
    simulation.sendAttempt = (...args) =>
      void clock.setTimer(connectedAt - clock.now(), () => sendAttempt(...args));
    expect(simulation.run(headgate).work).toBeGreaterThan(0.95 * result.work);
  },
);
