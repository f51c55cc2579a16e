/** What the user has on the server, for fields to choose from. */

import { api } from "../../api/client";
import { useMe } from "../../shell/session";

export type StoredSecret = { name: string; tool: string | null; tenant_wide: boolean };

export function useSecrets() {
  const options = { enabled: useMe().can("secrets"), select: (all: unknown) => all as StoredSecret[] };
  return api.useQuery("get", "/secrets", {}, options);
}
