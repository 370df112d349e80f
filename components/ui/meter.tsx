import { clsx } from "clsx";
import type { ReactNode } from "react";

interface MeterProps {
  value: number;
  max: number;
  /** A `fill-*` class. Without one, the bar turns amber when it is full. */
  fill?: string;
  className?: string;
}

/** Hidden from screen readers, so it must accompany the same values as text. */
export function Meter({ value, max, fill, className }: MeterProps): ReactNode {
  const fraction = max ? Math.min(1, value / max) : 0;
  return (
    <svg aria-hidden="true" className={clsx("h-1.5 rounded-full bg-line", className ?? "w-full")}>
      <rect
        width={`${fraction * 100}%`}
        height="100%"
        className={fill ?? (fraction === 1 ? "fill-chart-amber" : "fill-chart-blue")}
      />
    </svg>
  );
}
