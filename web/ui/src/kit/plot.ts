// The arithmetic of a chart.

export interface Sample {
  at: number;
  value: number;
}

/** The least round number that is at least `value`. With `binary`, round in KiB, MiB and so on. */
export function roundUp(value: number, binary: boolean): number {
  if (binary) return 2 ** Math.ceil(Math.log2(value));
  const power = 10 ** Math.floor(Math.log10(value));
  return ([1, 2, 4, 6, 8].find((step) => step * power >= value) ?? 10) * power;
}

/** Splits samples where some are missing, so that no line is drawn across a time that was not measured. */
export function unbrokenRuns(samples: Sample[], longestGap: number): Sample[][] {
  const runs: Sample[][] = [];
  for (const sample of samples) {
    const run = runs.at(-1);
    const last = run?.at(-1);
    if (run && last && sample.at - last.at <= longestGap) run.push(sample);
    else runs.push([sample]);
  }
  return runs;
}

export function nearest(samples: Sample[], at: number): Sample | undefined {
  return samples.reduce<Sample | undefined>(
    (best, sample) => (best && Math.abs(best.at - at) <= Math.abs(sample.at - at) ? best : sample),
    undefined,
  );
}
