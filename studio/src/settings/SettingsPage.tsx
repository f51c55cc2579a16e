import { useLocation, useParams } from "wouter";
import { useMe } from "../shell/session";
import { Page, Tabs } from "../ui";
import { Account } from "./Account";
import { Extensions } from "./Extensions";
import { Keys } from "./Keys";
import { Policy } from "./Policy";
import { Providers } from "./Providers";
import { Secrets } from "./Secrets";
import { StopEverything } from "./StopEverything";
import { Users } from "./users/Users";

const TABS = [
  { id: "providers", label: "Providers", needs: "secrets", content: <Providers /> },
  { id: "secrets", label: "Secrets", needs: "secrets", content: <Secrets /> },
  { id: "extensions", label: "Extensions", needs: "admin", content: <Extensions /> },
  { id: "policy", label: "Policy", needs: "admin", content: <Policy /> },
  { id: "users", label: "Users", needs: "admin", content: <Users /> },
  { id: "keys", label: "API keys", needs: "read", content: <Keys /> },
  { id: "account", label: "Account", needs: "account", content: <Account /> },
];

export default function SettingsPage() {
  const { can } = useMe();
  const { tab } = useParams<{ tab?: string }>();
  const [, navigate] = useLocation();
  return (
    <Page title="Settings" actions={can("admin") && <StopEverything />}>
      <div className="settings-tabs">
        <Tabs
          label="Settings"
          tabs={TABS.filter(({ needs }) => can(needs))}
          selected={tab}
          onSelect={(id) => navigate(`/settings/${id}`)}
        />
      </div>
    </Page>
  );
}
