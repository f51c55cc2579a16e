import { Page } from "../ui";

export default function MemoryPage() {
  return <Page title="Memory">{null}</Page>;
}
