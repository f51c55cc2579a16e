import { Page } from "../ui";

export default function RunsPage() {
  return <Page title="Runs">{null}</Page>;
}
