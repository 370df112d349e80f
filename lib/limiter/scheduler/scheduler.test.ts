import { describe, expect, test } from "vitest";
import { FakeClock } from "#tools/fake-clock.ts";
import { Limiter, loadLimiter } from "../limiter.ts";
import { PermitRequest } from "./permit-request.ts";
import { Scheduler } from "./scheduler.ts";

function createFixture(max = 1) {
  const scheduler = new Scheduler(new FakeClock());
  const limiter = new Limiter(max);
  const granted = [];
  const permits = {};
  function wait(name, options = {}) {
    const full = { constraints: [limiter], key: "k", priority: "normal", since: 0, ...options };
    permits[name] = new PermitRequest(full, () => granted.push(name));
    permits[name].isStandby = options.standby ?? false;
    scheduler.wait(permits[name]);
    return permits[name];
  }
  function releaseAll() {
    for (const name of granted) scheduler.release(permits[name]);
    return granted.join(" ");
  }
  return { scheduler, limiter, granted, wait, releaseAll };
}

describe("loadLimiter", () => {
  test("gives one limiter for an id, and sets its max only when given one", () => {
    const limiter = loadLimiter("one", 3);
    expect(loadLimiter("one")).toBe(limiter);
    expect(limiter.max).toBe(3);
    expect(loadLimiter("one", null).max).toBeNull();
    expect(loadLimiter("two")).not.toBe(limiter);
  });

  test.each([0, -1, 1.5, Number.NaN])("rejects a max of %s", (max) => {
    expect(() => loadLimiter("bad", max)).toThrow("whole number of at least 1");
  });
});

describe("order", () => {
  test("of jobs that began in the same millisecond is the order in which they began", () => {
    const { wait, releaseAll } = createFixture();
    wait("running");
    wait("second", { workSequenceNumber: 2, arrivedAt: 1 });
    wait("first-later", { workSequenceNumber: 1, arrivedAt: 3 });
    wait("first", { workSequenceNumber: 1, arrivedAt: 2 });
    expect(releaseAll()).toBe("running first first-later second");
  });

  test("is priority, then aging rank, then the oldest job, then arrival", () => {
    const { scheduler, wait, releaseAll } = createFixture();
    wait("running");
    wait("standby", { priority: "high", standby: true });
    wait("low", { priority: "low" });
    wait("first", { since: 5 });
    wait("second", { since: 5 });
    wait("old", { since: 1 });
    scheduler.setAgingRank(wait("aged", { since: 9 }), 1);
    wait("high", { priority: "high", since: 9 });
    expect(releaseAll()).toBe("running high aged old first second low standby");
  });

  test("keys that hold the same alternate", () => {
    const { wait, releaseAll } = createFixture();
    for (const name of ["a1", "a2", "a3", "b1", "b2", "c1"]) wait(name, { key: name[0] });
    expect(releaseAll()).toBe("a1 b1 c1 a2 b2 a3");
  });

  test("a freed slot goes to the key that holds fewest", () => {
    const { scheduler, granted, wait } = createFixture(3);
    const permits = ["a1", "a2", "b1", "a3", "b2"].map((name) => wait(name, { key: name[0] }));
    scheduler.release(permits[2]);
    expect(granted.at(-1)).toBe("b2");
  });

  test("holds across waiters that need different limiters", () => {
    const { limiter, wait, releaseAll } = createFixture();
    const other = new Limiter(1);
    wait("running", { constraints: [limiter, other] });
    wait("young", { since: 2 });
    wait("old", { constraints: [other, limiter], since: 1 });
    expect(releaseAll()).toBe("running old young");
  });

  test("a waiter keeps its position when its limiters change", () => {
    const { scheduler, limiter, wait, releaseAll } = createFixture();
    wait("running");
    const moved = wait("moved");
    wait("later");
    scheduler.setConstraints(moved, [limiter, new Limiter(1)]);
    expect(releaseAll()).toBe("running moved later");
  });
});

test("a waiter can see which of its limiters block it", () => {
  const { scheduler, limiter, wait } = createFixture();
  const running = wait("running");
  const waiting = wait("waiting", { constraints: [new Limiter(1), limiter] });
  expect(scheduler.getBlockers(running)).toEqual([]);
  expect(scheduler.getBlockers(waiting).map((constraint) => constraint.id)).toEqual([limiter.id]);
});

test("a slot passes from one holder to another without a waiter getting it", () => {
  const { scheduler, limiter, granted, wait } = createFixture();
  const parent = wait("parent");
  const child = wait("child", { constraints: [] });
  wait("other");
  scheduler.batch(() => {
    scheduler.setConstraints(parent, []);
    scheduler.setConstraints(child, [limiter]);
  });
  scheduler.release(parent);
  expect(granted).toEqual(["parent", "child"]);
  scheduler.release(child);
  expect(granted.at(-1)).toBe("other");
});

test("waiters that release from inside their grant do not deepen the stack", () => {
  const { scheduler, limiter, wait } = createFixture();
  const running = wait("running");
  let served = 0;
  for (let index = 0; index < 30_000; index++) {
    const permit = new PermitRequest(
      { constraints: [limiter], key: "k", priority: "normal", since: 0 },
      () => {
        served++;
        scheduler.release(permit);
      },
    );
    scheduler.wait(permit);
  }
  scheduler.release(running);
  expect([served, limiter.used, limiter.queued]).toEqual([30_000, 0, 0]);
});
