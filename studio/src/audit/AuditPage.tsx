import { Lock } from "lucide-react";
import { useMe } from "../shell/session";
import { Empty, LinkButton, Page, Tabs } from "../ui";
import { Chain } from "./Chain";
import { Trail } from "./Trail";
import "./audit.css";

const TABS = [
  { id: "threads", label: "In threads", content: <Trail inThreads /> },
  { id: "notes", label: "Outside threads", content: <Trail /> },
];

export default function AuditPage() {
  return (
    <Page title="Audit" about="Who asked, who approved and what was done in this tenant, from the newest thread back.">
      {useMe().can("audit") ? (
        <>
          <Chain />
          <Tabs label="Trail" tabs={TABS} />
        </>
      ) : (
        <Empty
          title="The audit trail is for admins"
          icon={Lock}
          action={<LinkButton href="/runs">See your own runs</LinkButton>}
        >
          It needs the permission <code>audit</code>, which the role <code>admin</code> has. Ask an admin of your tenant
          for that role.
        </Empty>
      )}
    </Page>
  );
}
