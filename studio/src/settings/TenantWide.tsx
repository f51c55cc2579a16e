import { useMe } from "../shell/session";
import { Switch } from "../ui";

/** An admin's choice to store a secret for everyone. */
export function TenantWide(props: { isSelected: boolean; onChange: (isSelected: boolean) => void }) {
  return useMe().can("admin") && <Switch {...props}>For everyone in this tenant</Switch>;
}
