// Numbers and counts in words.

export const whole = (number) => number.toLocaleString("en");
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const clipped = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

// Numbers in three digits, or in more if their differences would hardly show.
export function toldApart(values) {
  const sorted = [...new Set(values)].sort((a, b) => a - b);
  const step = Math.min(...sorted.slice(1).map((value, i) => value - sorted[i]));
  const isBlurred = (digits) => values.some((x) => Math.abs(x.toPrecision(digits) - x) > step / 4);
  let digits = 3;
  while (digits < 17 && isBlurred(digits)) digits++;
  return values.map((value) => rounded(value, digits));
}

// A number to so many significant digits, but with all of its digits before the point.
export function rounded(value, digits = 3) {
  const size = Math.abs(value);
  if (size < 10 ** digits || size >= 1e15) return String(+value.toPrecision(digits));
  // A year takes no comma.
  return size < 10_000 ? String(Math.round(value)) : whole(Math.round(value));
}
