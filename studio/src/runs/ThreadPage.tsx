import { Page } from "../ui";

export default function ThreadPage() {
  return <Page title="Thread">{null}</Page>;
}
