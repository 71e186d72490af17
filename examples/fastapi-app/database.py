"""The application's database, which holds Duly's tables too. Run this file once to create the application's."""

import os
from pathlib import Path

from sqlalchemy import create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, sessionmaker

URL = os.environ.get("DATABASE_URL", f"sqlite:///{Path(__file__).resolve().parent}/app.db")
engine = create_engine(URL)
Session = sessionmaker(engine)


class Base(DeclarativeBase):
    pass


class User(Base):
    __tablename__ = "users"

    email: Mapped[str] = mapped_column(primary_key=True)
    confirmed: Mapped[bool] = mapped_column(default=False)


if __name__ == "__main__":
    Base.metadata.create_all(engine)
