import { expect, test, vi } from "vitest";
import { AuditLog } from "#services/auth/audit-log.ts";
import { Cipher } from "#services/auth/cipher.ts";
import { openStorage } from "#tests/support/storage.ts";
import { FakeClock } from "#tools/fake-clock.ts";
import { exportDocument } from "./document.ts";
import {
  createProvider,
  deleteProvider,
  putAgentType,
  putCategory,
  putModel,
  putProject,
} from "./mutations.ts";
import { ConfigurationStore } from "./store.ts";

const cipher = new Cipher("secret");
const endpoint = { kind: "openai", baseUrl: "http://provider.invalid" } as const;

async function createFixture() {
  const { storage, transact } = openStorage();
  const clock = new FakeClock();
  const auditLog = new AuditLog(storage, clock);
  const loadStore = () => ConfigurationStore.load({ storage, cipher, clock, auditLog });
  const store = await loadStore();
  const listener = vi.fn();
  store.changes.subscribe(listener);
  const loadStored = async () => (await loadStore()).current;
  const listChanges = async () => (await storage.read.selectLimitChangePage({ limit: 10 })).items;
  return { transact, store, listener, loadStored, listChanges };
}

function addProviderPair(draft) {
  createProvider(draft, { ...endpoint, id: "first", concurrency: 3, overflowTo: "second" });
  createProvider(draft, { ...endpoint, id: "second" });
}

test("many edits, in any order, make one snapshot and leave the old one as it was", async () => {
  const { store, listener } = await createFixture();
  const before = store.current;
  await store.change(addProviderPair);
  expect(listener.mock.calls).toEqual([[store.current]]);
  expect(store.current.providers.size).toBe(2);
  expect(before.providers.size).toBe(0);

  await store.change((draft) => ["second", "first"].map((id) => deleteProvider(draft, id)));
  expect(store.current.providers.size).toBe(0);
});

test("a provider keeps its identity until it or one of its models changes", async () => {
  const { store } = await createFixture();
  await store.change(addProviderPair);
  const { providers } = store.current;
  await store.change((draft) => putModel(draft, "first", "small", { rpm: 5 }));
  expect(store.current.providers.get("first")?.models.get("small")?.rpm).toBe(5);
  expect(providers.get("first")?.models.size).toBe(0);
  expect(store.current.providers.get("second")).toBe(providers.get("second"));
});

test("a change of an agent type leaves the old snapshot as it was", async () => {
  const { store, loadStored } = await createFixture();
  await store.change((draft) => putAgentType(draft, "web", "review", { concurrency: 1 }));
  const before = store.current;
  await store.change((draft) => putAgentType(draft, "web", "review", { concurrency: 2 }));
  const limits = [before, store.current, await loadStored()].map(
    ({ projects }) => projects.get("web")?.agentTypes.get("review")?.concurrency,
  );
  expect(limits).toEqual([1, 2, 2]);
});

test("one invalid edit reverts those before it", async () => {
  const { store, listener, loadStored, listChanges } = await createFixture();
  const edit = (draft) => {
    putProject(draft, "web", { concurrency: 2 });
    createProvider(draft, { ...endpoint, id: "loop", overflowTo: "loop" });
  };
  await expect(store.change(edit)).rejects.toThrow("cycle");
  expect((await loadStored()).projects.size).toBe(0);
  expect(await listChanges()).toEqual([]);
  expect(listener).not.toHaveBeenCalled();
});

test("a list at its maximum size rejects another entry", async () => {
  const { store } = await createFixture();
  await store.change((draft) => {
    for (let count = 0; count < 500; count += 1) putCategory(draft, `c${count}`, {});
  });
  await expect(store.change((draft) => putCategory(draft, "more", {}))).rejects.toThrow(
    "at most 500",
  );
});

test.each([0, -1, 1.5, "many"])("the table itself rejects a concurrency of %j", async (value) => {
  const { transact, store } = await createFixture();
  await store.change(addProviderPair);
  const update = transact((db) => db.execute("update model_provider set concurrency = ?", value));
  await expect(update).rejects.toThrow(/check constraint|invalid input syntax/i);
});

test("concurrent changes all apply, and the stored rows equal the snapshot", async () => {
  const { store, loadStored } = await createFixture();
  await Promise.all([
    store.change(addProviderPair),
    ...["a", "b"].map((name) =>
      store.change((draft) => putProject(draft, name, { concurrency: 2 })),
    ),
  ]);
  expect([...store.current.projects.keys()]).toEqual(["a", "b"]);
  expect(exportDocument(await loadStored())).toEqual(exportDocument(store.current));
});
