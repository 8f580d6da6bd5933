// What a script manager gives a userscript that has `@grant GM.xmlHttpRequest`.
declare const GM_info: { scriptHandler?: string } | undefined;
declare const GM: {
  xmlHttpRequest(request: {
    method: string;
    url: string;
    headers?: Record<string, string>;
    data?: string;
    timeout?: number;
    anonymous?: boolean;
    redirect?: string | undefined;
    onload?: (response: { status: number; responseText: string }) => void;
    onerror?: () => void;
    onabort?: () => void;
    ontimeout?: () => void;
  }): unknown;
};
