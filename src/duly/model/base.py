from typing import Any

from pydantic import BaseModel, ConfigDict


class Definition(BaseModel):
    """Something that users write. Immutable, and strict about keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,  # building every validator on import would slow each command
        use_attribute_docstrings=True,
        validate_by_name=True,
        serialize_by_alias=True,
    )

    def to_data(self) -> dict[str, Any]:
        """Plain JSON values without the defaults. Equal definitions give equal data, and it validates again."""
        return self.model_dump(mode="json", exclude_defaults=True)
