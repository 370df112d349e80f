import { isThisYear, isToday, lightFormat } from "date-fns";

const dateTimeFormat = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
});

/** Uses the viewer's time zone and locale. */
export function formatDateTime(time: string | number): string {
  return dateTimeFormat.format(new Date(time));
}

function formatTwoUnits(
  amount: number,
  smallPerLarge: number,
  largeUnit: string,
  smallUnit: string,
): string {
  const remainder = amount % smallPerLarge;
  const head = `${Math.floor(amount / smallPerLarge)} ${largeUnit}`;
  return remainder === 0 ? head : `${head} ${remainder} ${smallUnit}`;
}

/** 340 ms, 4.2 s, 3 min 20 s, 2 h 5 min, 3 d 4 h */
export function formatDuration(ms: number): string {
  if (Math.round(ms) < 1000) return `${Math.round(ms)} ms`;
  if (ms < 10_000) return `${Math.round(ms / 100) / 10} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return formatTwoUnits(seconds, 60, "min", "s");
  const minutes = Math.round(seconds / 60);
  if (minutes < 24 * 60) return formatTwoUnits(minutes, 60, "h", "min");
  return formatTwoUnits(Math.round(minutes / 60), 24, "d", "h");
}

const timeOfDayFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const dayAndTimeFormat = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

/** Omits the current date or year, to fit a table on a narrow screen. */
export function formatRecentTime(time: string | number): string {
  if (isToday(time)) return timeOfDayFormat.format(new Date(time));
  return isThisYear(time) ? dayAndTimeFormat.format(new Date(time)) : formatDateTime(time);
}

/** The value of a `datetime-local` input, in the viewer's time zone. */
export function formatInputTime(time: string): string {
  return lightFormat(time, "yyyy-MM-dd'T'HH:mm");
}
