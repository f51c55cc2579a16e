import { Page } from "../ui";

export default function AuditPage() {
  return <Page title="Audit">{null}</Page>;
}
