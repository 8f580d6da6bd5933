"""`probe`: try one provider, stage by stage."""
