/** The parts that every page is made of. `Markdown` is imported by itself, since it is large. */

import "./ui.css";

export * from "./badges";
export * from "./buttons";
export * from "./Diff";
export * from "./dialogs";
export * from "./Fallible";
export * from "./fields";
export * from "./format";
export * from "./GraphName";
export * from "./layout";
export * from "./Status";
export * from "./states";
export * from "./Track";
export * from "./text";
export * from "./toasts";
