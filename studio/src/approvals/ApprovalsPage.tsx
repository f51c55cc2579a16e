import { Page } from "../ui";

export default function ApprovalsPage() {
  return <Page title="Approvals">{null}</Page>;
}
