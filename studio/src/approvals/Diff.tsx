export { Diff } from "../ui";
