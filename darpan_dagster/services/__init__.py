"""Each use case once, with its tenant and role check. The CLI, the API, pages and sensors all call these."""
