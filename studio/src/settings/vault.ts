/** Writes to the vault. These are plain calls, since a mutation's cache would keep the value. */

import { http, refresh } from "../api/client";

export type Slot = { name: string; tool?: string | null; tenant_wide: boolean };

const routeOf = (slot: Slot) => (slot.tenant_wide ? "/tenant/secrets/{name}" : "/secrets/{name}");

export async function storeSecret(slot: Slot, value: string): Promise<void> {
  await http.PUT(routeOf(slot), { params: { path: { name: slot.name } }, body: { value, tool: slot.tool } });
  await refresh("/secrets", "/providers");
}

export async function removeSecret(slot: Slot): Promise<void> {
  await http.DELETE(routeOf(slot), { params: { path: { name: slot.name }, query: { tool: slot.tool } } });
  await refresh("/secrets", "/providers");
}
