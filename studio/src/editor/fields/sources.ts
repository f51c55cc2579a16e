/** What the user has on the server, for fields to choose from. */

import { api } from "../../api/client";
import { useMe } from "../../shell/session";

// Each node on the canvas that comes into view would otherwise ask again.
export const SHARED = { staleTime: 30_000 };

export function useSecrets() {
  return api.useQuery("get", "/secrets", {}, { ...SHARED, enabled: useMe().can("secrets") });
}

export function useProviders() {
  return api.useQuery("get", "/providers", {}, SHARED);
}
