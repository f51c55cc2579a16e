import { Templates } from "./Templates";

export function Guide() {
  return <Templates />;
}
