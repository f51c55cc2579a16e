/** The providers of models, and the user's choice among them. */

import { api, http, refresh, type Schemas } from "../../api/client";
import type { Slot } from "../vault";

export type Catalog = Schemas["Providers"];
export type Provider = Schemas["ModelProvider"];
export type Keyed = Provider & { secret: string };

/** One for each key, since a provider's two protocols share theirs. */
export function keyed(providers: Provider[]): Keyed[] {
  return providers.filter(
    (one): one is Keyed => !!one.secret && one === providers.find(({ secret }) => secret === one.secret),
  );
}

export function split(model: string | null | undefined): { provider: string; name: string } {
  const [provider = "", ...rest] = (model ?? "").split(":");
  return { provider, name: rest.join(":") };
}

/** Null leaves the choice to the server. */
export async function chooseModel(model: string | null): Promise<void> {
  await http.PUT("/providers/default", { body: { model } });
  await refresh("/providers");
}

/** Where a provider's key is kept. A secret that is for that provider alone comes before one for any tool. */
export function useSlotOf(): (provider: Keyed, tenant_wide: boolean) => Slot {
  const secrets = api.useQuery("get", "/secrets").data;
  return ({ id, secret: name }, tenant_wide) =>
    secrets?.find((one) => one.name === name && one.tool === id && one.tenant_wide === tenant_wide) ?? {
      name,
      tenant_wide,
    };
}
