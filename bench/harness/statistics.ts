/** Uses the nearest-rank method. Returns `NaN`, which meets no target, if `values` is empty. */
export function getPercentile(values: ArrayLike<number>, percent: number): number {
  const sorted = Float64Array.from(values).sort();
  return sorted[Math.max(0, Math.ceil((percent / 100) * sorted.length) - 1)] ?? Number.NaN;
}

export function getMedian(values: ArrayLike<number>): number {
  return getPercentile(values, 50);
}

export function getSum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function getMean(values: number[]): number {
  return getSum(values) / values.length;
}

/**
 * Measures the subjects in round-robin order, so that a temporary slowdown of the machine affects
 * all of them equally.
 */
export async function measureInterleaved<Subject, Sample>(
  subjects: Subject[],
  roundCount: number,
  measure: (subject: Subject) => Promise<Sample>,
): Promise<Map<Subject, Sample[]>> {
  const samples = new Map(subjects.map((subject) => [subject, [] as Sample[]]));
  for (let round = 0; round < roundCount; round++) {
    for (const [subject, subjectSamples] of samples) subjectSamples.push(await measure(subject));
  }
  return samples;
}

export async function measureDurationMs(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}
