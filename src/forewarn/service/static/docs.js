// No validator: it would send the address of this monitor to a public service.
SwaggerUIBundle({ url: "/openapi.json", dom_id: "#api", validatorUrl: null });
