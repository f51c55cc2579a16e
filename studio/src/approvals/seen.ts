import { useState } from "react";

/** All items that `current` has ever had, in the order first seen. So a refresh adds at the end, and moves nothing. */
export function useSeen<T>(current: readonly T[], keyOf: (item: T) => string): T[] {
  const [seen, setSeen] = useState<T[]>([]);
  const known = new Set(seen.map(keyOf));
  const fresh = current.filter((item) => !known.has(keyOf(item)));
  if (fresh.length > 0) setSeen([...seen, ...fresh]);
  return [...seen, ...fresh];
}
