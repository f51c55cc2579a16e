/** An item of the store, as the memory routes give it. */

import { refresh, type Schemas } from "../api/client";
import { visible } from "../ui";

export type Item = Schemas["Memory"];

/** No part of a namespace has a period. */
export const dotted = (namespace: string[]) => namespace.join(".");
export const idOf = ({ namespace, key }: Item) => JSON.stringify([namespace, key]);
export const pathOf = ({ namespace, key }: Item) => visible(`${dotted(namespace)}/${key}`);
export const refreshMemory = () => refresh("/memory", "/memory/history", "/store/namespaces");
